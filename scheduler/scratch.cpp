#include "scheduler/scratch.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"

namespace braze {

std::vector<int64_t> layOutScratch(const std::vector<Lifetime>& buffers) {
  constexpr int64_t kAlignment = 256;
  // The largest go first, so that small ones fill the gaps and make none.
  std::vector<int> order = positions(buffers);
  std::ranges::stable_sort(order, std::greater(), [&](int i) { return buffers[i].bytes; });

  std::vector<std::pair<int64_t, Lifetime>> placed;  // by offset
  std::vector<int64_t> offsets(buffers.size() + 1);
  for (const int i : order) {
    const Lifetime& buffer = buffers[i];
    int64_t& offset = offsets[i];
    for (const auto& [start, other] : placed) {
      if (start - offset >= buffer.bytes) break;
      if (other.first > buffer.last || other.last < buffer.first) continue;
      offset = std::max(offset, roundUp(start + other.bytes, kAlignment));
    }
    placed.emplace(
        std::ranges::upper_bound(placed, offset, {}, [](const auto& each) { return each.first; }),
        offset, buffer);
    offsets.back() = std::max(offsets.back(), offset + buffer.bytes);
  }
  return offsets;
}

}  // namespace braze
