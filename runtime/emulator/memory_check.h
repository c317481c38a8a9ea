#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/kernel.h"

namespace braze {

/// Memory that nothing has written holds this in each byte: a NaN in every floating type.
inline constexpr uint8_t kPoison = 0xff;

/// The global memory that one launch may touch. Making it poisons the fresh regions.
class GlobalMemory {
 public:
  GlobalMemory(const std::vector<Region>& regions, void** arguments);

  [[nodiscard]] bool allows(const void* address, int bytes, bool write) const;
  /// An access that is not allowed, in words.
  [[nodiscard]] std::string describe(const void* address, int bytes, bool write) const;

 private:
  struct Span {
    intptr_t begin;
    Region region;
  };

  std::vector<Span> spans_;
};

/// The shared memory of one block, between two zones that nothing may write.
class SharedMemory {
 public:
  explicit SharedMemory(int bytes);

  [[nodiscard]] char* data() { return storage_.data() + kZoneBytes; }
  [[nodiscard]] bool holds(const void* address, int bytes) const;
  void poison();
  [[nodiscard]] bool wasOverrun() const;

 private:
  static constexpr int kZoneBytes = 32768;

  std::vector<char> storage_;
  int bytes_;
};

}  // namespace braze
