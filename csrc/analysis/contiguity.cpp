#include "csrc/analysis/contiguity.h"

#include <algorithm>

#include "csrc/base/containers.h"

namespace braze {
namespace {

/// A stride for each logical axis, 0 for those that occupy no memory.
std::vector<int64_t> memoryStrides(std::span<const IterDomain> logical, const Shape& strides) {
  auto next = strides.begin();
  return mapped(logical, [&](const IterDomain& axis) -> int64_t {
    if (axis.type == IterType::Reduction) return 0;
    const int64_t stride = (next++)->value();
    return axis.extent == 1 ? 0 : stride;
  });
}

}  // namespace

std::vector<int> allocationDomain(std::span<const IterDomain> logical, const Shape& strides) {
  const std::vector<int64_t> stride = memoryStrides(logical, strides);
  std::vector<int> axes = filtered(positions(logical), [&](int axis) { return stride[axis] != 0; });
  std::stable_sort(axes.begin(), axes.end(), [&](int a, int b) { return stride[a] > stride[b]; });
  return axes;
}

std::vector<std::vector<int>> contiguousRuns(std::span<const IterDomain> logical,
                                             const Shape& strides) {
  const std::vector<int64_t> stride = memoryStrides(logical, strides);
  std::vector<std::vector<int>> runs;
  for (const int axis : allocationDomain(logical, strides)) {
    if (runs.empty() || stride[runs.back().back()] != stride[axis] * logical[axis].extent.value()) {
      runs.emplace_back();
    }
    runs.back().push_back(axis);
  }
  return runs;
}

int64_t spanOf(const std::vector<int64_t>& sizes, const std::vector<int64_t>& strides) {
  int64_t span = 1;
  for (int axis = 0; axis < count(sizes); ++axis) {
    if (sizes[axis] == 0) return 0;
    span += (sizes[axis] - 1) * strides[axis];
  }
  return span;
}

}  // namespace braze
