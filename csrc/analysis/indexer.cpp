#include "csrc/analysis/indexer.h"

#include <utility>

#include "csrc/base/containers.h"

namespace braze {
namespace {

Index throughReshape(const Index& index, const Shape& from, const Shape& to) {
  Index result(from.size(), 0);
  for (const ReshapeGroup& group : reshapeGroups(from, to)) {
    const Expr position = linearize(pick(index, group.to), pick(to, group.to));
    const Index part = delinearize(position, pick(from, group.from));
    for (int i = 0; i < count(part); ++i) result[group.from[i]] = part[i];
  }
  return result;
}

Index throughSources(const Index& index, const std::vector<int>& source, int rank) {
  Index result(rank, 0);
  for (int axis = 0; axis < count(source); ++axis) {
    if (source[axis] >= 0) result[source[axis]] = index[axis];
  }
  return result;
}

OperandIndex intoPiece(Index index, int axis, const Expr& start, const Expr& extent) {
  const Expr position = index[axis] - start;
  index[axis] = within(position, extent);
  return {std::move(index), guardFor(position, extent)};
}

/// The lengths of the shortest leading parts of `a` and `b` that have the same product.
std::pair<int, int> matchingPrefixes(const Shape& a, const Shape& b) {
  Expr left = 1;
  for (int i = 0; i < count(a); ++i) {
    left = left * a[i];
    Expr right = 1;
    for (int j = 0; j < count(b); ++j) {
      right = right * b[j];
      if (left == right) return {i + 1, j + 1};
    }
  }
  return {count(a), count(b)};
}

}  // namespace

size_t IndexedTensorHash::operator()(const IndexedTensor& key) const {
  size_t hash = key.tensor;
  for (const Expr& e : key.index) hash = mixHash(hash, e.hash());
  return hash;
}

OperandIndex operandIndex(const Fusion& fusion, const Node& node, int operand, const Index& index) {
  const Node& source = fusion[node.operands[operand]];
  if (source.rank() == 0) return {};
  if (const auto* broadcast = node.as<op::Broadcast>()) {
    return {throughSources(index, broadcast->source, source.rank())};
  }
  if (const auto* permute = node.as<op::Permute>()) {
    return {throughSources(index, permute->source, source.rank())};
  }
  if (node.is<op::Reshape>()) return {throughReshape(index, source.shape(), node.shape())};
  if (const auto* slice = node.as<op::Slice>()) {
    Index moved = index;
    moved[slice->axis] = slice->start + index[slice->axis] * slice->step;
    return {std::move(moved)};
  }
  if (const auto* pad = node.as<op::Pad>()) {
    return intoPiece(index, pad->axis, pad->before, source.shape()[pad->axis]);
  }
  if (const auto* concat = node.as<op::Concat>()) {
    Expr start = 0;
    for (int i = 0; i < operand; ++i)
      start = start + fusion[node.operands[i]].shape()[concat->axis];
    return intoPiece(index, concat->axis, start, source.shape()[concat->axis]);
  }
  return {index};
}

Index withoutBroadcasts(const Node& node, Index index) {
  auto next = index.begin();
  for (const IterDomain& axis : node.logical) {
    if (axis.type == IterType::Reduction) continue;
    if (axis.type == IterType::Broadcast) *next = 0;
    ++next;
  }
  return index;
}

Index interleave(const Node& reduction, const Index& kept, const Index& reduced) {
  auto nextKept = kept.begin();
  auto nextReduced = reduced.begin();
  return mapped(reduction.logical, [&](const IterDomain& axis) {
    return axis.type == IterType::Reduction ? *nextReduced++ : *nextKept++;
  });
}

Expr linearize(const Index& index, const Shape& shape) {
  Expr position = 0;
  for (int axis = 0; axis < count(index); ++axis) {
    position = recombine(position * shape[axis] + index[axis]);
  }
  return position;
}

Index delinearize(Expr position, const Shape& shape) {
  Index index(shape.size(), 0);
  for (int axis = count(shape) - 1; axis > 0; --axis) {
    index[axis] = mod(position, shape[axis]);
    position = floorDiv(position, shape[axis]);
  }
  if (!index.empty()) index[0] = position;
  return index;
}

Expr offsetOf(const Index& index, const Shape& strides) {
  Expr offset = 0;
  for (int axis = 0; axis < count(index); ++axis) offset = offset + index[axis] * strides[axis];
  return recombine(offset);
}

LoopSet loopsOf(const Index& index) {
  LoopSet loops = 0;
  for (const Expr& e : index) loops |= e.loops();
  return loops;
}

std::vector<ReshapeGroup> reshapeGroups(const Shape& from, const Shape& to) {
  ReshapeGroup rest{filtered(positions(from), [&](int axis) { return from[axis] != 1; }),
                    filtered(positions(to), [&](int axis) { return to[axis] != 1; })};
  const auto takeFront = [](std::vector<int>& axes, int n) {
    std::vector<int> front(axes.begin(), axes.begin() + n);
    axes.erase(axes.begin(), axes.begin() + n);
    return front;
  };
  std::vector<ReshapeGroup> groups;
  while (!rest.from.empty() || !rest.to.empty()) {
    const auto [i, j] = matchingPrefixes(pick(from, rest.from), pick(to, rest.to));
    groups.push_back({takeFront(rest.from, i), takeFront(rest.to, j)});
  }
  return groups;
}

}  // namespace braze
