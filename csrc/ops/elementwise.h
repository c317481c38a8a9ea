// Operations on single elements, with eager's broadcasting and promotion. Each throws Error for
// shapes that do not match and for a dtype that it is not defined on.
#pragma once

#include <vector>

#include "csrc/ops/promotion.h"

namespace braze {

/// Any row of the table of element operations. At least one operand is a tensor.
TensorView apply(ElementOp op, const std::vector<Operand>& operands);
/// Likewise, with the common type of the operands given.
TensorView applyAs(DataType common, ElementOp op, const std::vector<Operand>& operands);

inline TensorView operator+(const Operand& a, const Operand& b) {
  return apply(ElementOp::Add, {a, b});
}
inline TensorView operator-(const Operand& a, const Operand& b) {
  return apply(ElementOp::Sub, {a, b});
}
inline TensorView operator*(const Operand& a, const Operand& b) {
  return apply(ElementOp::Mul, {a, b});
}
inline TensorView operator/(const Operand& a, const Operand& b) {
  return apply(ElementOp::Div, {a, b});
}
inline TensorView operator&(const Operand& a, const Operand& b) {
  return apply(ElementOp::And, {a, b});
}
inline TensorView operator|(const Operand& a, const Operand& b) {
  return apply(ElementOp::Or, {a, b});
}
inline TensorView operator^(const Operand& a, const Operand& b) {
  return apply(ElementOp::Xor, {a, b});
}
inline TensorView operator<(const Operand& a, const Operand& b) {
  return apply(ElementOp::Less, {a, b});
}
inline TensorView operator<=(const Operand& a, const Operand& b) {
  return apply(ElementOp::LessEqual, {a, b});
}
inline TensorView operator>(const Operand& a, const Operand& b) { return b < a; }
inline TensorView operator>=(const Operand& a, const Operand& b) { return b <= a; }
inline TensorView operator-(TensorView x) { return apply(ElementOp::Neg, {x}); }
inline TensorView operator~(TensorView x) { return apply(ElementOp::Not, {x}); }

inline TensorView eq(const Operand& a, const Operand& b) { return apply(ElementOp::Equal, {a, b}); }
inline TensorView ne(const Operand& a, const Operand& b) {
  return apply(ElementOp::NotEqual, {a, b});
}
inline TensorView maximum(const Operand& a, const Operand& b) {
  return apply(ElementOp::Maximum, {a, b});
}
inline TensorView minimum(const Operand& a, const Operand& b) {
  return apply(ElementOp::Minimum, {a, b});
}
inline TensorView clampMin(TensorView x, const Operand& low) {
  return apply(ElementOp::AtLeast, {x, low});
}
inline TensorView clampMax(TensorView x, const Operand& high) {
  return apply(ElementOp::AtMost, {x, high});
}
inline TensorView hypot(const Operand& a, const Operand& b) {
  return apply(ElementOp::Hypot, {a, b});
}
inline TensorView remainder(const Operand& a, const Operand& b) {
  return apply(ElementOp::Remainder, {a, b});
}
inline TensorView floorDivide(const Operand& a, const Operand& b) {
  return apply(ElementOp::FloorDiv, {a, b});
}

inline TensorView abs(TensorView x) { return apply(ElementOp::Abs, {x}); }
inline TensorView sign(TensorView x) { return apply(ElementOp::Sign, {x}); }
inline TensorView reciprocal(TensorView x) { return apply(ElementOp::Reciprocal, {x}); }
inline TensorView sqrt(TensorView x) { return apply(ElementOp::Sqrt, {x}); }
inline TensorView rsqrt(TensorView x) { return apply(ElementOp::Rsqrt, {x}); }
inline TensorView exp(TensorView x) { return apply(ElementOp::Exp, {x}); }
inline TensorView exp2(TensorView x) { return apply(ElementOp::Exp2, {x}); }
inline TensorView expm1(TensorView x) { return apply(ElementOp::Expm1, {x}); }
inline TensorView log(TensorView x) { return apply(ElementOp::Log, {x}); }
inline TensorView log1p(TensorView x) { return apply(ElementOp::Log1p, {x}); }
inline TensorView sin(TensorView x) { return apply(ElementOp::Sin, {x}); }
inline TensorView cos(TensorView x) { return apply(ElementOp::Cos, {x}); }
inline TensorView sinh(TensorView x) { return apply(ElementOp::Sinh, {x}); }
inline TensorView cosh(TensorView x) { return apply(ElementOp::Cosh, {x}); }
inline TensorView tanh(TensorView x) { return apply(ElementOp::Tanh, {x}); }
inline TensorView erf(TensorView x) { return apply(ElementOp::Erf, {x}); }
inline TensorView sigmoid(TensorView x) { return apply(ElementOp::Sigmoid, {x}); }
inline TensorView relu(TensorView x) { return apply(ElementOp::Relu, {x}); }

/// The same values, through which no gradient flows.
TensorView detach(TensorView x);
/// The same values as a tensor of their own, which autograd tells from `x`.
TensorView copyOf(TensorView x);
/// The same values, with the same bits in every Fusion that computes and pins them alike.
TensorView pin(TensorView x);
/// `value` in the shape of `x`, with a gradient of zero in `x` and not none at all.
TensorView replacing(TensorView x, TensorView value);
TensorView where(TensorView condition, const Operand& a, const Operand& b);
/// `below` where `x` <= 0 and else `above`, for a function whose pieces meet there. Unlike a
/// comparison it does not force the roundings that feed `x` to be kept.
TensorView ifPositive(TensorView x, const Operand& above, const Operand& below);
/// Likewise, but NaN takes `below`.
TensorView ifAboveZero(TensorView x, const Operand& above, const Operand& below);
TensorView clamp(TensorView x, const Operand& low, const Operand& high);
/// Small literal exponents become products and roots, as in eager.
TensorView pow(const Operand& base, const Operand& exponent);
TensorView truncDivide(const Operand& a, const Operand& b);
TensorView lerp(TensorView start, TensorView end, const Operand& weight);
/// `x` * log(`y`), and zero where `x` is zero and `y` is a number.
TensorView xLogY(TensorView x, TensorView y);
TensorView isNan(TensorView x);
TensorView isInf(TensorView x);

}  // namespace braze
