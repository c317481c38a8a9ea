// Questions about what a node computes.
#pragma once

#include <vector>

#include "csrc/base/containers.h"
#include "csrc/ir/node.h"

namespace braze {

inline bool applies(const Node& node, ElementOp op) {
  const auto* elementwise = node.as<op::Elementwise>();
  return elementwise != nullptr && elementwise->op == op;
}

inline bool converts(const Node& node) {
  return applies(node, ElementOp::Cast) || applies(node, ElementOp::Round);
}

/// Whether it gives its operand as it is, and matters only to rounding or to gradients.
inline bool annotates(const Node& node) {
  return applies(node, ElementOp::Detach) || applies(node, ElementOp::Copy) ||
         applies(node, ElementOp::Pin);
}

inline bool reduces(const Node& node, Combiner combiner) {
  const auto* reduce = node.as<op::Reduce>();
  return reduce != nullptr && reduce->combiner == combiner;
}

/// The positions in `Node::logical` of the axes that a reduction removes or a scan runs along.
inline std::vector<int> combinedAxes(const Node& node) {
  if (const auto* scan = node.as<op::Scan>()) return {scan->axis};
  return filtered(positions(node.logical),
                  [&](int axis) { return node.logical[axis].type == IterType::Reduction; });
}

/// The position of `axis` once the axes `removed` are gone.
inline int axisWithout(const std::vector<int>& removed, int axis) {
  return axis - count(filtered(removed, [&](int gone) { return gone < axis; }));
}

}  // namespace braze
