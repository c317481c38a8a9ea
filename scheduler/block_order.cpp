#include "scheduler/block_order.h"

#include <algorithm>

#include "csrc/base/containers.h"

namespace braze {
namespace {

/// A kernel that moves this much less than the largest leaves the cache as it was.
constexpr int64_t kMinorKernel = 8;

/// Its blocks are all on the device at once, and walk through memory together.
bool reducesAcrossGrid(const Schedule& schedule) {
  return anyOf(schedule.axes(), [](const LoopAxis& axis) {
    return axis.reduced && isBlock(axis.parallel) && axis.extent != 1;
  });
}

}  // namespace

Plan alternateBlockOrder(Plan plan) {
  int64_t largest = 0;
  for (const Segment& segment : plan.segments)
    largest = std::max(largest, segment.schedule.fusion().elementsOfLargestTensor());
  bool cacheHoldsEnd = true;
  for (Segment& segment : plan.segments) {
    if (segment.schedule.fusion().elementsOfLargestTensor() * kMinorKernel < largest) continue;
    const bool reverses = cacheHoldsEnd && !reducesAcrossGrid(segment.schedule);
    if (reverses) segment.schedule.reverseBlocks();
    cacheHoldsEnd = !reverses;
  }
  return plan;
}

}  // namespace braze
