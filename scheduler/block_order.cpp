#include "scheduler/block_order.h"

#include <algorithm>

#include "csrc/base/containers.h"

namespace braze {
namespace {

/// A kernel that moves this much less than the largest leaves the cache as it was.
constexpr int64_t kMinorKernel = 8;

int64_t largestTensor(const Segment& segment) {
  const Fusion& fusion = segment.schedule.fusion();
  int64_t largest = 0;
  for (TensorId id = 0; id < fusion.size(); ++id)
    largest = std::max(largest, fusion[id].elements());
  return largest;
}

/// Its blocks are all on the device at once, and walk through memory together.
bool reducesAcrossGrid(const Schedule& schedule) {
  return anyOf(schedule.axes(), [](const LoopAxis& axis) {
    return axis.reduced && isBlock(axis.parallel) && axis.extent != 1;
  });
}

}  // namespace

Plan alternateBlockOrder(Plan plan) {
  int64_t largest = 0;
  for (const Segment& segment : plan.segments) largest = std::max(largest, largestTensor(segment));
  bool cacheHoldsEnd = true;
  for (Segment& segment : plan.segments) {
    if (largestTensor(segment) * kMinorKernel < largest) continue;
    const bool reverses = cacheHoldsEnd && !reducesAcrossGrid(segment.schedule);
    if (reverses) segment.schedule.reverseBlocks();
    cacheHoldsEnd = !reverses;
  }
  return plan;
}

}  // namespace braze
