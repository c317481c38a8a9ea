#include "scheduler/scratch.h"

#include <algorithm>
#include <map>

#include "csrc/base/arithmetic.h"

namespace braze {

std::vector<int64_t> layOutScratch(const std::vector<Lifetime>& buffers) {
  constexpr int64_t kAlignment = 256;
  std::map<int64_t, Lifetime> alive;
  std::vector<int64_t> offsets;
  int64_t total = 0;
  for (const Lifetime& buffer : buffers) {
    std::erase_if(alive, [&](const auto& entry) { return entry.second.last < buffer.first; });
    int64_t offset = 0;
    for (const auto& [start, other] : alive) {
      if (start - offset >= buffer.bytes) break;
      offset = roundUp(start + other.bytes, kAlignment);
    }
    alive.emplace(offset, buffer);
    offsets.push_back(offset);
    total = std::max(total, offset + buffer.bytes);
  }
  offsets.push_back(total);
  return offsets;
}

}  // namespace braze
