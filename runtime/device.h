#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/kernel_cache.h"
#include "scheduler/device_description.h"

namespace braze {

/// Where kernels run: a CUDA device by its ordinal, or the emulator, on host memory.
using DeviceIndex = int;
inline constexpr DeviceIndex kEmulator = -1;

/// A GPU or the emulator. Programs only build and launch kernels: the rest serves the tuning
/// worker, replays and tests, and works on the default stream.
class Device {
 public:
  /// Devices are opened once and never closed. Throws Error if there is no such device.
  [[nodiscard]] static Device& at(DeviceIndex index);
  /// The first GPU, or else the emulator.
  [[nodiscard]] static Device& preferred();

  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  [[nodiscard]] DeviceIndex index() const { return index_; }
  [[nodiscard]] const DeviceDescription& description() const { return description_; }

  /// Each kernel from memory, from the disk, or from the compiler, which gets all the rest at once.
  std::vector<BuiltKernel> kernels(const KernelCodes& codes);

  /// Aligned to 256 bytes.
  [[nodiscard]] virtual std::shared_ptr<std::byte> allocate(int64_t bytes) = 0;
  [[nodiscard]] virtual int64_t freeBytes() = 0;
  /// Either side may be host memory.
  virtual void copy(void* to, const void* from, int64_t bytes) = 0;
  virtual void fill(void* to, uint8_t value, int64_t bytes) = 0;
  /// Waits for all work, and throws Error if a kernel failed.
  virtual void synchronize() = 0;
  /// The microseconds of each of `replays` runs of what `enqueue` puts on the stream it is given.
  [[nodiscard]] virtual std::vector<double> time(const std::function<void(void*)>& enqueue,
                                                 int replays) = 0;

  /// The compiler of its kernels, with its version.
  [[nodiscard]] virtual std::string compiler() const = 0;
  /// Tells the devices of one machine apart, in every process.
  [[nodiscard]] virtual std::string identity() const = 0;
  /// Why a second process must keep off the device; "" if it need not.
  [[nodiscard]] virtual std::string sharingObstacle() const = 0;

 protected:
  Device(DeviceIndex index, DeviceDescription description)
      : index_(index), description_(std::move(description)) {}

 private:
  static constexpr size_t kCachedKernels = 2048;

  [[nodiscard]] virtual std::vector<BuiltKernel> build(const KernelCodes& codes) = 0;

  const DeviceIndex index_;
  const DeviceDescription description_;
  KernelCache cache_{kCachedKernels};
};

/// Whether it is a GPU, or is to be taken for one.
[[nodiscard]] bool isWorthTiming(const Device& device);

/// 0 if there is no driver.
[[nodiscard]] int gpuCount();

}  // namespace braze
