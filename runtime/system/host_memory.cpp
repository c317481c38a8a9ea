#include "runtime/system/host_memory.h"

#include <fstream>
#include <limits>
#include <string>

namespace braze {

HostMemory::HostMemory() {
  std::ifstream maps("/proc/self/maps");
  uint64_t start = 0;
  uint64_t end = 0;
  char dash = 0;
  for (std::string access; maps >> std::hex >> start >> dash >> end >> access;) {
    if (access == "rw-p") startsByEnd_[end] = start;
    maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
}

bool HostMemory::holds(uint64_t address) const {
  const auto range = startsByEnd_.upper_bound(address);
  return range != startsByEnd_.end() && range->second <= address;
}

}  // namespace braze
