// Operators that classify elements, or choose among them.
#include <algorithm>
#include <cmath>

#include "csrc/ir/number.h"
#include "csrc/ir/primitives.h"
#include "frontend/aten/table.h"
#include "frontend/aten/versions.h"

namespace braze::aten {
namespace {

/// The forms differ only in their gradients at ties.
TensorView betweenTensors(TensorView x, TensorView low, TensorView high) {
  if (!kClampYieldsAtTies) return clamp(x, where(eq(low, high), detach(low), low), high);
  return where(low < high, minimum(maximum(x, low), high), clamp(x, low, high));
}

TensorView bounded(TensorView x, ElementOp op, const Argument& bound, DataType dtype) {
  if (!bound.isTensor() || !kClampYieldsAtTies)
    return clampToNumber(dtype, op, x, bound.fitting(dtype));
  const ElementOp sharing = op == ElementOp::AtLeast ? ElementOp::Maximum : ElementOp::Minimum;
  return applyAs(dtype, sharing, {x, bound.fitting(dtype)});
}

TensorView clamped(Call& call) {
  const TensorView x = call[0].value();
  const Argument low = call["min"];
  const Argument high = call["max"];
  require(low.given() || high.given(), "a clamp needs a bound");
  std::vector<Operand> operands = {x};
  for (const Argument& bound : {low, high}) {
    if (bound.given()) operands.push_back(bound.isTensor() ? bound.value() : bound.operand());
  }
  const DataType dtype = commonType(operands);
  const bool isExtreme = operands.size() == 2 && !operands[1].isScalar();
  require(dtype != DataType::Bool || isExtreme, "the operator is not defined for bool");
  if (low.isTensor() && high.isTensor())
    return betweenTensors(cast(x, dtype), cast(low.value(), dtype), cast(high.value(), dtype));
  TensorView result = x;
  if (low.given()) result = bounded(result, ElementOp::AtLeast, low, dtype);
  return high.given() ? bounded(result, ElementOp::AtMost, high, dtype) : result;
}

TensorView chosen(Call& call) {
  const DataType dtype = commonType(std::array{call[1].operand(), call[2].operand()});
  return where(call[0].value(), call[1].fitting(dtype), call[2].fitting(dtype));
}

Results maskedFill(Call& call) {
  const TensorView x = call[0].value();
  const Operand fill = call["value"].fitting(x.dtype());
  require(fill.isWeak() || fill.tensor().rank() == 0, "the value must have no axes");
  return fresh(where(call["mask"].value(), fill.as(call.fusion(), x.dtype()), x));
}

/// As `maximum` or `minimum`, but NaN loses.
TensorView numericExtreme(Call& call, bool highest) {
  const DataType dtype = commonType(std::array{call[0].operand(), call[1].operand()});
  const TensorView a = call[0].operand().as(call.fusion(), dtype);
  const TensorView b = call[1].operand().as(call.fusion(), dtype);
  return where((highest ? a >= b : a <= b) | isNan(b), a, b);
}

Results withoutSpecials(Call& call) {
  TensorView x = call[0].value();
  if (!isFloating(x.dtype())) return freshLike(x, call[0].tensor());
  const auto replacement = [&](std::string_view name, double absent) {
    return call[name].given() ? call[name].operand() : Operand(absent);
  };
  const double highest = highestFinite(x.dtype());
  const TensorView finite = where(eq(x, HUGE_VAL), replacement("posinf", highest),
                                  where(eq(x, -HUGE_VAL), replacement("neginf", -highest), x));
  return freshLike(where(isNan(x), replacement("nan", 0), finite), call[0].tensor());
}

TensorView areClose(Call& call) {
  require(call[0].value().dtype() == call[1].value().dtype(), "the tensors differ in dtype");
  require(call["rtol"].within(0, HUGE_VAL) && call["atol"].within(0, HUGE_VAL),
          "a tolerance is negative");
  const TensorView a = call[0].value();
  const TensorView b = call[1].value();
  const DataType dtype = floatingType(a.dtype());
  const TensorView error = abs(cast(a, dtype) - cast(b, dtype));
  const TensorView allowed = abs(cast(b, dtype) * call["rtol"].operand()) + call["atol"].operand();
  const TensorView close = eq(a, b) | ((error <= allowed) & ~isInf(error));
  if (!call["equal_nan"].flag()) return close;
  return close | expand(isNan(a) & isNan(b), a.shape());
}

Results triangle(Call& call, bool upper) {
  const TensorView x = call[0].value();
  require(x.rank() >= 2, "a triangle needs a matrix");
  const TensorView distance = positionsAlong(x, -1) - positionsAlong(x, -2);
  const Operand diagonal = call["diagonal"].operand();
  const TensorView zero = prim::constant(call.fusion(), false, x.dtype());
  return fresh(where(upper ? distance >= diagonal : distance <= diagonal, x, zero));
}

}  // namespace

void addSelections(Table& table) {
  table.pointwise("clamp.,Tensor clip.,Tensor clamp_min.,Tensor clamp_max.,Tensor", clamped);
  table.pointwise("where.self,ScalarSelf,ScalarOther,Scalar", chosen);
  table.add("masked_fill.Scalar,Tensor", maskedFill);
  table.pointwise("fmax", [](Call& c) { return numericExtreme(c, true); });
  table.pointwise("fmin", [](Call& c) { return numericExtreme(c, false); });
  table.pointwise("heaviside", [](Call& c) {
    const TensorView x = c[0].value();
    require(x.dtype() == c[1].value().dtype(), "the tensors differ in dtype");
    return where(eq(x, 0), c[1].value(), cast(x > 0, x.dtype()));
  });
  table.add("nan_to_num", withoutSpecials);
  table.add("triu", [](Call& c) { return triangle(c, true); });
  table.add("tril", [](Call& c) { return triangle(c, false); });

  table.pointwise("isclose", areClose);
  table.pointwise("isnan", [](Call& c) { return isNan(c[0].value()); });
  table.pointwise("isinf", [](Call& c) { return isInf(c[0].value()); });
  table.pointwise("isposinf", [](Call& c) { return eq(c[0].value(), HUGE_VAL); });
  table.pointwise("isneginf", [](Call& c) { return eq(c[0].value(), -HUGE_VAL); });
  table.pointwise("isfinite", [](Call& c) { return ~(isNan(c[0].value()) | isInf(c[0].value())); });
}

}  // namespace braze::aten
