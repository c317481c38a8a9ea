#pragma once

#include <cstdint>
#include <vector>

#include "csrc/ir/fusion.h"

namespace braze {

/// Which axes of a concrete Fusion have equal extents because of how they are used, and not by
/// chance.
///
/// Reshapes cut axes into *parts*, so each axis is a product of parts, and axes are related by the
/// parts that they share. An axis of extent 1 has none, so a broadcast ties nothing together.
class AxisMap {
 public:
  explicit AxisMap(const Fusion& fusion);

  /// The parts of an axis of `Node::logical`, outermost first.
  [[nodiscard]] std::vector<int> parts(TensorId tensor, int axis) const;
  [[nodiscard]] int64_t extent(int part) const { return parts_[part].extent; }
  /// One more than the highest part.
  [[nodiscard]] int size() const { return static_cast<int>(parts_.size()); }

 private:
  struct Part {
    int64_t extent;
    int sameAs;
    int outer = -1;  ///< set, with `inner`, once the part has been cut in two
    int inner = -1;
  };

  int addPart(int64_t extent);
  [[nodiscard]] int find(int part) const;
  void appendLeaves(int part, std::vector<int>& leaves) const;
  void relateOperand(const Fusion& fusion, TensorId tensor, int operand);
  void unify(std::vector<int> a, std::vector<int> b);

  std::vector<Part> parts_;
  std::vector<int> firstPart_;  ///< of each tensor; its axes follow
};

/// For each logical axis of `node`, the operand's axis that runs in step with it, or -1 if there is
/// none: the operand is broadcast along it, or the node moves elements along it. Not for reshapes.
[[nodiscard]] std::vector<int> alignedAxes(const Fusion& fusion, const Node& node, int operand);

/// The positions in `Node::logical` of the axes that users see.
[[nodiscard]] std::vector<int> visibleAxes(const Node& node);

/// The axis along which a slice, pad, concatenation or gather moves elements, or -1.
[[nodiscard]] int displacedAxis(const Node& node);

}  // namespace braze
