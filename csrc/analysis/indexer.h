// The one place that knows which elements of its operands a node's element is made of.
#pragma once

#include <optional>
#include <vector>

#include "csrc/ir/expr_bounds.h"
#include "csrc/ir/fusion.h"

namespace braze {

/// One expression for each axis. It is in bounds whenever the guards of its `within` marks hold.
using Index = std::vector<Expr>;

struct IndexedTensor {
  TensorId tensor;
  Index index;

  bool operator==(const IndexedTensor&) const = default;
};

struct IndexedTensorHash {
  size_t operator()(const IndexedTensor& key) const;
};

struct OperandIndex {
  Index index;
  std::optional<Guard> guard;  ///< when this piece of a pad or concatenation is the one read
};

/// Pulls `index`, which covers the reduced axes too, through the map to one operand. For a
/// gather's source the caller puts the gathered position in place.
[[nodiscard]] OperandIndex operandIndex(const Fusion& fusion, const Node& node, int operand,
                                        const Index& index);

/// `index` with 0 on the axes along which the tensor does not vary, so that equal values are
/// shared.
[[nodiscard]] Index withoutBroadcasts(const Node& node, Index index);

/// An index for all axes of a reduction, from those of its result and those that it reduces.
[[nodiscard]] Index interleave(const Node& reduction, const Index& kept, const Index& reduced);

/// The row-major position of `index`, and back.
[[nodiscard]] Expr linearize(const Index& index, const Shape& shape);
[[nodiscard]] Index delinearize(Expr position, const Shape& shape);

/// The element offset. Contiguous axes that were taken apart come together again.
[[nodiscard]] Expr offsetOf(const Index& index, const Shape& strides);

[[nodiscard]] LoopSet loopsOf(const Index& index);

/// Neighbouring axes on both sides of a reshape that hold the same elements.
struct ReshapeGroup {
  std::vector<int> from;
  std::vector<int> to;
};

/// The finest such groups that the extents prove, leaving out axes of extent 1.
[[nodiscard]] std::vector<ReshapeGroup> reshapeGroups(const Shape& from, const Shape& to);

}  // namespace braze
