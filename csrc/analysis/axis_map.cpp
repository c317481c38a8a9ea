#include "csrc/analysis/axis_map.h"

#include <algorithm>
#include <utility>

#include "csrc/analysis/indexer.h"
#include "csrc/base/containers.h"

namespace braze {

std::vector<int> visibleAxes(const Node& node) {
  return filtered(positions(node.logical),
                  [&](int axis) { return node.logical[axis].type != IterType::Reduction; });
}

int displacedAxis(const Node& node) {
  if (const auto* slice = node.as<op::Slice>()) return slice->axis;
  if (const auto* pad = node.as<op::Pad>()) return pad->axis;
  if (const auto* concat = node.as<op::Concat>()) return concat->axis;
  if (const auto* gather = node.as<op::Gather>()) return gather->axis;
  return -1;
}

std::vector<int> alignedAxes(const Fusion& fusion, const Node& node, int operand) {
  const Shape theirs = fusion[node.operands[operand]].shape();
  std::vector<int> source = positions(node.logical);
  if (const auto* broadcast = node.as<op::Broadcast>()) source = broadcast->source;
  if (const auto* permute = node.as<op::Permute>()) source = permute->source;
  const bool isGatherIndex = node.is<op::Gather>() && operand == 1;
  for (int axis = 0; axis < count(source); ++axis) {
    int& from = source[axis];
    const bool displaced = axis == displacedAxis(node) && !isGatherIndex;
    if (theirs.empty() || from < 0 || displaced || theirs[from] != node.logical[axis].extent)
      from = -1;
  }
  return source;
}

AxisMap::AxisMap(const Fusion& fusion) {
  for (TensorId tensor = 0; tensor < fusion.size(); ++tensor) {
    firstPart_.push_back(size());
    for (const IterDomain& axis : fusion[tensor].logical) addPart(axis.extent.value());
    for (int i = 0; i < count(fusion[tensor].operands); ++i) relateOperand(fusion, tensor, i);
  }
}

void AxisMap::relateOperand(const Fusion& fusion, TensorId tensor, int operand) {
  const Node& node = fusion[tensor];
  const TensorId source = node.operands[operand];
  const auto mine = [&](int axis) { return firstPart_[tensor] + axis; };
  const auto theirs = [&, visible = visibleAxes(fusion[source])](int axis) {
    return firstPart_[source] + visible[axis];
  };
  if (node.is<op::Reshape>()) {
    for (const ReshapeGroup& group : reshapeGroups(fusion[source].shape(), node.shape())) {
      unify(mapped(group.from, theirs), mapped(group.to, mine));
    }
    return;
  }
  const std::vector<int> aligned = alignedAxes(fusion, node, operand);
  for (int axis = 0; axis < count(aligned); ++axis) {
    if (aligned[axis] >= 0 && extent(mine(axis)) > 1) unify({theirs(aligned[axis])}, {mine(axis)});
  }
}

// Matches two products of parts from the inside out, cutting a part where the other side has a
// factor of it. Where neither divides the other, as in [4, 6] against [6, 4], the rest stay
// unrelated.
void AxisMap::unify(std::vector<int> a, std::vector<int> b) {
  const auto innermostLeaf = [&](std::vector<int>& list) {
    const int last = list.back();
    list.pop_back();
    appendLeaves(last, list);
    return list.back();
  };
  while (!a.empty() && !b.empty()) {
    int larger = innermostLeaf(a);
    int smaller = innermostLeaf(b);
    if (extent(larger) == extent(smaller)) {
      parts_[std::max(larger, smaller)].sameAs = std::min(larger, smaller);
      a.pop_back();
      b.pop_back();
      continue;
    }
    if (extent(larger) < extent(smaller)) std::swap(larger, smaller);
    if (extent(smaller) == 0 || extent(larger) % extent(smaller) != 0) return;
    const int outer = addPart(extent(larger) / extent(smaller));
    parts_[larger].outer = outer;
    parts_[larger].inner = smaller;
  }
}

int AxisMap::addPart(int64_t extent) {
  parts_.push_back({extent, size()});
  return size() - 1;
}

int AxisMap::find(int part) const {
  while (parts_[part].sameAs != part) part = parts_[part].sameAs;
  return part;
}

void AxisMap::appendLeaves(int part, std::vector<int>& leaves) const {
  const Part& root = parts_[find(part)];
  if (root.outer < 0) return leaves.push_back(root.sameAs);
  appendLeaves(root.outer, leaves);
  appendLeaves(root.inner, leaves);
}

std::vector<int> AxisMap::parts(TensorId tensor, int axis) const {
  std::vector<int> leaves;
  if (extent(firstPart_[tensor] + axis) != 1) appendLeaves(firstPart_[tensor] + axis, leaves);
  return leaves;
}

}  // namespace braze
