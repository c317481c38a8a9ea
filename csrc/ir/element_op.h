#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "csrc/ir/data_type.h"

namespace braze {

/// An operation on single elements. Each is one row of the table in element_op.cpp.
enum class ElementOp : uint8_t {
  Cast,    ///< to the node's dtype; its rounding is always kept
  Round,   ///< to the node's floating dtype, as the last step of a composition; may be dropped
  Detach,  ///< the operand, with no derivative
  Copy,    ///< the operand, as a tensor of its own: a clone, which autograd tells from its source
  Pin,     ///< the operand, whose bits do not depend on what uses it; see csrc/passes/rounding.h
  Add,
  Sub,
  Mul,
  Div,
  Fma,   ///< a * b + c
  Fms,   ///< a * b - c
  Fnma,  ///< c - a * b
  Neg,
  Abs,
  Sign,
  CopySign,
  Reciprocal,
  Sqrt,
  Rsqrt,
  Pow,
  Hypot,
  Exp,
  Exp2,
  Expm1,
  Log,
  Log2,
  Log10,
  Log1p,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Atan2,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
  Sigmoid,
  Logistic2,  ///< 1 / (1 + 2^a): a sigmoid for a user who folds its scale into constants
  Softplus,
  Erf,
  Erfc,
  NormalCdf,
  Floor,
  Ceil,
  Trunc,
  Nearest,  ///< halves go to the even neighbour
  FloorDiv,
  TruncDiv,
  Remainder,  ///< with the divisor's sign
  Fmod,       ///< with the dividend's sign
  Maximum,    ///< NaN wins; a tie shares the gradient
  Minimum,
  AtLeast,  ///< as Maximum, but a tie gives the gradient to the first operand
  AtMost,
  RaiseTo,  ///< as Maximum with a constant bound b; a gets the gradient unless a <= b, so NaN does
  LowerTo,
  Relu,
  Less,
  LessEqual,
  Equal,
  NotEqual,
  SignBit,
  Where,
  IfPositive,   ///< c where a <= 0 and else b, for a function whose pieces meet at a == 0
  IfAboveZero,  ///< likewise, but NaN takes c
  And,
  Or,
  Xor,
  Not,
  ShiftLeft,
  ShiftRight,
};

/// How eager types an operation. An op that has no integer formula computes integers in float32.
enum class Promotion : uint8_t {
  Common,      ///< operands and result have the operands' common type
  Arithmetic,  ///< likewise, but a number is not rounded to a half type first
  ToBool,      ///< operands have the common type, and the result is bool
  Given,       ///< the caller types operands and result
};

struct Reals {
  double a, b, c;
};

struct Integers {
  int64_t a, b, c;
  DataType dtype;  ///< of the first operand
};

class TensorView;
struct ChainRule;

/// A pointer to a lambda without captures, whose result need only convert to `Result`.
template <class Result, class Argument>
struct Formula {
  constexpr Formula() = default;
  template <class Lambda>
  constexpr Formula(Lambda /*lambda*/)
      : call([](const Argument& x) -> Result { return Lambda()(x); }) {}

  Result (*call)(const Argument&) = nullptr;
};

struct ElementOpInfo {
  ElementOp op;
  std::string_view name;
  int arity;
  /// How many of the first operands the result jumps with (comparisons, floor, remainder), so that
  /// the roundings that feed them must be kept.
  int discontinuousOperands;
  /// Roughly how many instructions it takes in float32.
  int cost;
  Promotion promotion;
  /// A CUDA expression in `{0}`, `{1}`, ...: the operands, as names or literals of their compute
  /// types. `{T}` is the compute type of the result, to which the expression is then converted.
  std::string_view deviceCode;
  /// A cheaper float32 form for results that end in a half type, or empty.
  std::string_view approximateCode;
  /// What the reference evaluator computes for floating operands, and for integers and bools.
  Formula<double, Reals> real;
  Formula<int64_t, Integers> integer;
  /// The gradient of each operand, before the sum over its broadcast axes; absent where it is zero.
  std::array<Formula<TensorView, ChainRule>, 3> gradients;
};

[[nodiscard]] const ElementOpInfo& infoOf(ElementOp op);
[[nodiscard]] std::span<const ElementOpInfo> elementOps();

}  // namespace braze
