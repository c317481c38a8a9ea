#pragma once

#include <cstdint>
#include <string_view>

#include "csrc/ir/data_type.h"

namespace braze {

/// An operation on single elements. Each is one row of the table in element_op.cpp.
enum class ElementOp : uint8_t {
  Cast,   ///< to the node's dtype; its rounding is always kept
  Round,  ///< to the node's floating dtype, as the last step of a composition; may be dropped
  Add,
  Sub,
  Mul,
  Div,
  Fma,
  Neg,
  Reciprocal,
  Exp,
  Maximum,
  Minimum,
  Less,
  Equal,
  Where,
};

struct ElementOpInfo {
  std::string_view name;
  int arity;
  /// How many of the first operands the result jumps with (comparisons, floor, remainder), so that
  /// the roundings that feed them must be kept.
  int discontinuousOperands;
  /// A CUDA expression in `{0}`, `{1}`, ...: the operands, as names or literals of their compute
  /// types. `{T}` is the compute type of the result, to which the expression is then converted.
  std::string_view deviceCode;
  /// A cheaper float32 form for results that end in a half type, or empty.
  std::string_view approximateCode;
  /// Roughly how many instructions it takes in float32.
  int cost;
};

[[nodiscard]] const ElementOpInfo& infoOf(ElementOp op);

}  // namespace braze
