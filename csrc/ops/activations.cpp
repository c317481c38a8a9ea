#include "csrc/ops/activations.h"

#include <numbers>

#include "csrc/base/check.h"
#include "csrc/ir/number.h"
#include "csrc/ops/elementwise.h"

namespace braze {
namespace {

/// (1 + tanh(u)) / 2 is sigmoid(2u); these are the coefficients of x and x^3 in 2u.
constexpr double kGeluLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = kGeluLinear * 0.044715;

template <class Function>
TensorView composed(TensorView x, Function function) {
  check(isFloating(x.dtype()), "the activation is not defined for {}", nameOf(x.dtype()));
  return roundTo(function(widen(x)), x.dtype());
}

TensorView normalCdf(TensorView x) { return apply(ElementOp::NormalCdf, {x}); }
TensorView geluGate(TensorView x) {
  constexpr double kScale = -std::numbers::log2e;
  return apply(ElementOp::Logistic2, {x * (x * x * (kGeluCubic * kScale) + kGeluLinear * kScale)});
}
TensorView smoothRelu(TensorView x) { return apply(ElementOp::Softplus, {x}); }
/// With the bounds as first operands, no gradient flows at either, nor for NaN.
TensorView sixths(TensorView x) {
  return apply(ElementOp::AtMost, {6.0, apply(ElementOp::AtLeast, {0.0, x + 3.0})}) * (1.0 / 6);
}

}  // namespace

TensorView gelu(TensorView x) {
  return composed(x, [](TensorView a) { return a * normalCdf(a); });
}

TensorView geluTanh(TensorView x) {
  return composed(x, [](TensorView a) { return a * geluGate(a); });
}

TensorView silu(TensorView x) {
  return composed(x, [](TensorView a) { return a * sigmoid(a); });
}

TensorView mish(TensorView x) {
  // tanh(log(1 + e)) is n / (n + 2) for n = e * (e + 2), and from 20 on it is 1 in any precision.
  return composed(x, [](TensorView a) {
    const TensorView e = exp(clampMax(a, 20.0));
    const TensorView n = e * (e + 2.0);
    return a * (n / (n + 2.0));
  });
}

TensorView leakyRelu(TensorView x, const Operand& slope) {
  return composed(x, [&](TensorView a) { return ifAboveZero(a, a, a * slope); });
}

TensorView elu(TensorView x, const Operand& alpha, const Operand& scale,
               const Operand& inputScale) {
  // The unused piece gets a harmless argument, or its overflow would turn the gradient into NaN.
  return composed(x, [&](TensorView a) {
    return ifPositive(a, a, expm1(ifPositive(a, 0.0, a) * inputScale) * alpha) * scale;
  });
}

TensorView softplus(TensorView x, const Operand& beta, const Operand& threshold) {
  return composed(x, [&](TensorView a) {
    const TensorView scaled = a * beta;
    // From 16 on the pieces agree to float32's precision, so nothing jumps.
    const bool meets = threshold.literal() && numberAs<double>(*threshold.literal()) >= 16;
    const bool isPlain = beta.literal() && numberAs<double>(*beta.literal()) == 1;
    if (meets && isPlain && a.dtype() == DataType::Float32) return smoothRelu(a);
    const TensorView curved = smoothRelu(scaled) / beta;
    return meets ? ifPositive(scaled - threshold, a, curved) : where(scaled > threshold, a, curved);
  });
}

TensorView logSigmoid(TensorView x) {
  return composed(x, [](TensorView a) { return 0.0 - smoothRelu(-a); });
}

TensorView hardTanh(TensorView x, const Operand& low, const Operand& high) {
  // Eager's gradient compares with the bounds as they were given, not as a half type rounds them.
  const DataType wide = computeType(x.dtype());
  const TensorView raised = applyAs(wide, ElementOp::RaiseTo, {x, low});
  return roundTo(applyAs(wide, ElementOp::LowerTo, {raised, high}), x.dtype());
}

TensorView hardSigmoid(TensorView x) { return composed(x, sixths); }

TensorView hardSwish(TensorView x) {
  // As in eager, NaN takes the straight piece. The other gets a harmless argument, for its
  // gradient.
  return composed(x, [](TensorView a) {
    const TensorView room = 3.0 - a;
    const TensorView low = ifAboveZero(room, a, 0.0);
    return ifAboveZero(room, low * relu(low + 3.0) * (1.0 / 6), a);
  });
}

TensorView geluSlope(TensorView x) {
  const TensorView a = widen(x);
  const TensorView bell = exp2(a * a * (-0.5 * std::numbers::log2e));
  return a * (std::numbers::inv_sqrtpi / std::numbers::sqrt2) * bell + normalCdf(a);
}

TensorView geluTanhSlope(TensorView x) {
  const TensorView a = widen(x);
  const TensorView gate = geluGate(a);
  return a * (a * a * (3 * kGeluCubic) + kGeluLinear) * (gate - gate * gate) + gate;
}

}  // namespace braze
