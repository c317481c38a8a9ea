#include "csrc/ops/elementwise.h"

#include <cmath>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "csrc/ir/number.h"
#include "csrc/ir/primitives.h"
#include "csrc/ops/views.h"

namespace braze {
namespace {

Fusion& fusionOf(const std::vector<Operand>& operands) {
  for (const Operand& operand : operands) {
    if (!operand.literal()) return operand.tensor().fusion();
  }
  fail("the operation needs a tensor");
}

/// `x` to a literal power without calling pow; undefined if there is no such form.
TensorView smallPower(TensorView x, double exponent) {
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (!isFloating(x.dtype())) return {};
  if (exponent == 1) return x;
  if (exponent == 0.5) return sqrt(x);
  if (exponent == -0.5) return rsqrt(x);
  if (exponent == -1) return reciprocal(x);
  if (exponent == -2) return reciprocal(x * x);
  return {};
}

}  // namespace

TensorView applyAs(DataType common, ElementOp op, const std::vector<Operand>& operands) {
  const ElementOpInfo& info = infoOf(op);
  check(info.promotion != Promotion::Given, "{} has a builder of its own", info.name);
  if (info.integer.call == nullptr) common = floatingType(common);
  const bool needsSign = op == ElementOp::Sub || op == ElementOp::Neg || op == ElementOp::FloorDiv;
  check(!(isFloating(common) && info.real.call == nullptr) &&
            !(needsSign && common == DataType::Bool),
        "{} is not defined for {}", info.name, nameOf(common));
  Fusion& fusion = fusionOf(operands);
  const auto typed = [&](const Operand& operand) {
    const bool staysWide = info.promotion == Promotion::Arithmetic && operand.isScalar();
    return operand.as(fusion, staysWide ? computeType(common) : common);
  };
  return prim::elementwise(op, mapped(operands, typed),
                           info.promotion == Promotion::ToBool ? DataType::Bool : common);
}

TensorView apply(ElementOp op, const std::vector<Operand>& operands) {
  return applyAs(commonType(operands), op, operands);
}

TensorView detach(TensorView x) {
  return isFloating(x.dtype()) ? apply(ElementOp::Detach, {x}) : x;
}

TensorView copyOf(TensorView x) { return prim::elementwise(ElementOp::Copy, {x}, x.dtype()); }

TensorView pin(TensorView x) {
  return isFloating(x.dtype()) ? prim::elementwise(ElementOp::Pin, {x}, x.dtype()) : x;
}

TensorView where(TensorView condition, const Operand& a, const Operand& b) {
  check(condition.dtype() == DataType::Bool, "a condition must be bool, not {}",
        nameOf(condition.dtype()));
  const DataType dtype = commonType(std::array{a, b});
  Fusion& fusion = condition.fusion();
  return prim::elementwise(ElementOp::Where, {condition, a.as(fusion, dtype), b.as(fusion, dtype)},
                           dtype);
}

TensorView replacing(TensorView x, TensorView value) {
  value = expand(value, x.shape());
  if (!isFloating(x.dtype())) return value;
  return where(prim::constant(x.fusion(), true, DataType::Bool), value, x);
}

TensorView ifPositive(TensorView x, const Operand& above, const Operand& below) {
  return apply(ElementOp::IfPositive, {x, above, below});
}

TensorView ifAboveZero(TensorView x, const Operand& above, const Operand& below) {
  return apply(ElementOp::IfAboveZero, {x, above, below});
}

TensorView clamp(TensorView x, const Operand& low, const Operand& high) {
  const DataType dtype = commonType(std::array{Operand(x), low, high});
  return applyAs(dtype, ElementOp::AtMost, {applyAs(dtype, ElementOp::AtLeast, {x, low}), high});
}

TensorView pow(const Operand& base, const Operand& exponent) {
  const DataType dtype = commonType(std::array{base, exponent});
  if (exponent.literal() && !base.literal()) {
    const TensorView x = widen(cast(base.tensor(), dtype));
    const TensorView result = smallPower(x, numberAs<double>(*exponent.literal()));
    if (result.defined()) return roundTo(result, dtype);
  }
  return applyAs(dtype, ElementOp::Pow, {base, exponent});
}

TensorView truncDivide(const Operand& a, const Operand& b) {
  if (isFloating(commonType(std::array{a, b}))) return apply(ElementOp::Trunc, {a / b});
  return apply(ElementOp::TruncDiv, {a, b});
}

TensorView lerp(TensorView start, TensorView end, const Operand& weight) {
  const DataType dtype = commonType(std::array{Operand(start), Operand(end)});
  const TensorView from = widen(cast(start, dtype));
  const TensorView to = widen(cast(end, dtype));
  const TensorView share = weight.as(start.fusion(), from.dtype());
  const TensorView distance = to - from;
  // From the nearer end, so that weights 0 and 1 are exact.
  return roundTo(
      ifPositive(0.5 - abs(share), from + share * distance, to - distance * (1.0 - share)), dtype);
}

TensorView xLogY(TensorView x, TensorView y) {
  // x log x does not jump at 0, so it needs no comparison, which would keep every rounding.
  if (x.id() == y.id()) return x * log(ifPositive(abs(x), x, 1.0));
  return x * log(where(eq(x, 0.0) & ((y <= 0.0) | eq(y, HUGE_VAL)), 1.0, y));
}

TensorView isNan(TensorView x) { return ne(x, x); }

TensorView isInf(TensorView x) {
  return isFloating(x.dtype()) ? eq(abs(widen(x)), HUGE_VAL) : ne(x, x);
}

}  // namespace braze
