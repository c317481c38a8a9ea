#pragma once

#include <cstdint>
#include <map>

namespace braze {

/// The private, writable memory of this process at one moment: its heaps, stacks and data. CUDA
/// maps none of its own so.
class HostMemory {
 public:
  HostMemory();

  [[nodiscard]] bool holds(uint64_t address) const;

 private:
  std::map<uint64_t, uint64_t> startsByEnd_;
};

}  // namespace braze
