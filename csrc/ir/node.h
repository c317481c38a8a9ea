#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "csrc/ir/combiner.h"
#include "csrc/ir/data_type.h"
#include "csrc/ir/element_op.h"
#include "csrc/ir/expr.h"

namespace braze {

/// A node's position in its Fusion. Operands come before their users.
using TensorId = int;
inline constexpr TensorId kNoTensor = -1;

using Shape = std::vector<Expr>;

enum class IterType : uint8_t {
  Iteration,
  Reduction,  ///< reduced by this tensor, and unseen by its users
  Broadcast,  ///< of extent 1, or expanded from that: the values do not vary along it
};

struct IterDomain {
  Expr extent;
  IterType type = IterType::Iteration;

  bool operator==(const IterDomain&) const = default;
};

/// The widest access to memory, in bytes. Fresh outputs are aligned to it.
inline constexpr int kMaxAlignment = 16;

/// What a node computes. Its extents are in `Node::logical`.
namespace op {

/// A tensor argument. Strides are in elements, and absent until the Fusion is made concrete.
struct Input {
  Shape strides;
  int alignment = kMaxAlignment;  ///< of the first element, in bytes
  bool operator==(const Input&) const = default;
};

/// A number given with each call. A `weak` one promotes like a Python scalar.
struct Scalar {
  bool weak = true;
  bool operator==(const Scalar&) const = default;
};

/// A literal in the kernel's source, already representable in the node's dtype.
struct Constant {
  Number value;
  bool operator==(const Constant& other) const;
};

/// An int64 that follows from sizes. It is a kernel argument, so a new size needs no new kernel.
struct Size {
  Expr value;
  bool operator==(const Size&) const = default;
};

/// 0, 1, 2, ... in int64.
struct Iota {
  bool operator==(const Iota&) const = default;
};

/// Uniform float32 in [0, 1): a function of seed, offset, `stream` and the row-major element index.
struct Random {
  int stream;
  bool operator==(const Random&) const = default;
};

/// Operands have the node's rank or rank 0, and their axes of extent 1 broadcast. They are widened
/// to their compute types, and the result is rounded to the node's dtype.
struct Elementwise {
  ElementOp op;
  bool approximate = false;  ///< may use the cheaper formula
  bool operator==(const Elementwise&) const = default;
};

/// Adds axes and expands those of extent 1. `source[i]` is the operand's axis for axis i, or -1.
struct Broadcast {
  std::vector<int> source;
  bool operator==(const Broadcast&) const = default;
};

/// Axis i is the operand's axis `source[i]`.
struct Permute {
  std::vector<int> source;
  bool operator==(const Permute&) const = default;
};

/// The same elements in row-major order.
struct Reshape {
  bool operator==(const Reshape&) const = default;
};

/// Element i is the operand's `start + i * step`. The step may be negative.
struct Slice {
  int axis;
  Expr start;
  int64_t step;
  bool operator==(const Slice&) const = default;
};

/// The first operand from position `before` on, and the second, of rank 0, around it.
struct Pad {
  int axis;
  Expr before;
  bool operator==(const Pad&) const = default;
};

struct Concat {
  int axis;
  bool operator==(const Concat&) const = default;
};

/// As torch.gather, except that the source's other axes of extent 1 broadcast. An index outside
/// the source's axis is an error at run time.
struct Gather {
  int axis;
  bool operator==(const Gather&) const = default;
};

/// Reduces the node's Reduction axes in the operand's compute type. The node is the first result.
struct Reduce {
  Combiner combiner;
  bool approximate = false;
  /// The NaNs of a Max or Min share its gradient. Otherwise they make that of each element NaN.
  bool nansTie = false;
  bool operator==(const Reduce&) const = default;
};

/// A further result of the Reduce that is its operand.
struct Component {
  int result;
  bool operator==(const Component&) const = default;
};

/// An inclusive scan in the operand's compute type, rounded to the node's dtype.
struct Scan {
  Combiner combiner;
  int axis;
  bool operator==(const Scan&) const = default;
};

}  // namespace op

using Op = std::variant<op::Input, op::Scalar, op::Constant, op::Size, op::Iota, op::Random,
                        op::Elementwise, op::Broadcast, op::Permute, op::Reshape, op::Slice,
                        op::Pad, op::Concat, op::Gather, op::Reduce, op::Component, op::Scan>;

/// One tensor and the operation that defines it.
struct Node {
  Op op;
  DataType dtype;
  std::vector<IterDomain> logical;
  std::vector<TensorId> operands;

  template <class Kind>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<Kind>(op);
  }
  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(&op);
  }

  /// The axes that users of the tensor see: all but the reduced ones.
  [[nodiscard]] std::vector<IterDomain> axes() const;
  [[nodiscard]] Shape shape() const;
  [[nodiscard]] int rank() const;
  /// For concrete Fusions.
  [[nodiscard]] std::vector<int64_t> sizes() const;
  [[nodiscard]] int64_t elements() const;
  [[nodiscard]] int64_t reducedElements() const;
  /// Whether it only rearranges the elements of its one operand.
  [[nodiscard]] bool isView() const;

  bool operator==(const Node&) const = default;
};

[[nodiscard]] Shape toShape(const std::vector<int64_t>& sizes);
[[nodiscard]] std::vector<int64_t> valuesOf(const Shape& shape);
[[nodiscard]] Shape contiguousStrides(const Shape& shape);

}  // namespace braze
