#include "csrc/analysis/memory_order.h"

#include <algorithm>

#include "csrc/analysis/axis_map.h"
#include "csrc/analysis/indexer.h"
#include "csrc/base/containers.h"

namespace braze {
namespace {

using Strides = std::vector<int64_t>;

Strides throughReshape(const Strides& from, const Shape& fromShape, const Shape& shape) {
  Strides strides(shape.size());
  for (const ReshapeGroup& group : reshapeGroups(fromShape, shape)) {
    int64_t stride = group.from.empty() ? 0 : from[group.from.back()];
    for (auto axis = group.to.rbegin(); axis != group.to.rend(); ++axis) {
      strides[*axis] = stride;
      stride *= shape[*axis].value();
    }
  }
  return strides;
}

int64_t elementsInMemory(const Strides& strides, const Node& node) {
  int64_t elements = 1;
  for (int axis = 0; axis < count(strides); ++axis) {
    if (strides[axis] != 0) elements *= node.logical[axis].extent.value();
  }
  return elements;
}

}  // namespace

MemoryOrder::MemoryOrder(const Fusion& fusion) {
  for (TensorId id = 0; id < fusion.size(); ++id) {
    const Node& node = fusion[id];
    Strides strides(node.logical.size());
    if (const auto* input = node.as<op::Input>()) strides = valuesOf(input->strides);
    for (int i = 0; i < count(node.operands); ++i) {
      const Strides& from = strides_[node.operands[i]];
      if (from.empty()) continue;
      Strides theirs;
      if (node.is<op::Reshape>()) {
        theirs = throughReshape(from, fusion[node.operands[i]].shape(), node.shape());
      } else {
        std::vector<int> aligned = alignedAxes(fusion, node, i);
        if (const int axis = displacedAxis(node); axis >= 0) aligned[axis] = axis;
        theirs = mapped(aligned, [&](int axis) { return axis < 0 ? 0 : from[axis]; });
      }
      if (elementsInMemory(theirs, node) > elementsInMemory(strides, node)) strides = theirs;
    }
    strides_.push_back(pick(strides, visibleAxes(node)));
  }
}

// Axes that come from no memory keep their places, and the others are sorted among theirs.
std::vector<int> MemoryOrder::axes(TensorId tensor) const {
  const Strides& strides = strides_[tensor];
  std::vector<int> order = positions(strides);
  const std::vector<int> places = filtered(order, [&](int axis) { return strides[axis] != 0; });
  std::vector<int> sorted = places;
  std::stable_sort(sorted.begin(), sorted.end(),
                   [&](int a, int b) { return strides[a] > strides[b]; });
  for (int i = 0; i < count(places); ++i) order[places[i]] = sorted[i];
  return order;
}

std::vector<int64_t> denseStrides(const std::vector<int64_t>& sizes,
                                  const std::vector<int>& order) {
  Strides strides(sizes.size());
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    stride *= sizes[*axis];
  }
  return strides;
}

}  // namespace braze
