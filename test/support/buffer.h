#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/device.h"

namespace braze::test {

/// Memory on a device, whose address is a multiple of `alignment` and of nothing larger.
class Buffer {
 public:
  /// Each byte is 0xff, which makes NaNs.
  Buffer(Device& device, int64_t bytes, int alignment = 16)
      : device_(&device),
        memory_(device.allocate(bytes + alignment)),
        data_(memory_.get() + alignment),
        bytes_(bytes) {
    device.fill(data_, 0xff, bytes);
  }

  template <class T>
  Buffer(Device& device, const std::vector<T>& values, int alignment = 16)
      : Buffer(device, std::ssize(values) * int64_t{sizeof(T)}, alignment) {
    device.copy(data_, values.data(), bytes_);
  }

  [[nodiscard]] void* data() const { return data_; }

  template <class T>
  [[nodiscard]] std::vector<T> read() const {
    std::vector<T> values(bytes_ / sizeof(T));
    device_->copy(values.data(), data_, bytes_);
    return values;
  }

 private:
  Device* device_;
  std::shared_ptr<std::byte> memory_;
  std::byte* data_;
  int64_t bytes_;
};

}  // namespace braze::test
