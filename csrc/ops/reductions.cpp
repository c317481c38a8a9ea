#include "csrc/ops/reductions.h"

#include <cmath>
#include <utility>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "csrc/ir/number.h"
#include "csrc/ir/primitives.h"
#include "csrc/ops/elementwise.h"

namespace braze {
namespace {

TensorView finished(TensorView result, DataType dtype, const Axes& axes, bool keepAxes) {
  result = roundTo(result, dtype);
  return keepAxes ? unsqueeze(result, axes) : result;
}

TensorView reduced(Combiner combiner, TensorView x, const Axes& axes, bool keepAxes) {
  if (axes.empty()) return x;
  return finished(prim::reduce(combiner, {x}, axes)[0], x.dtype(), axes, keepAxes);
}

TensorView accumulable(TensorView x) {
  return isFloating(x.dtype()) ? x : cast(x, DataType::Int64);
}

TensorView floating(TensorView x) {
  check(isFloating(x.dtype()), "the reduction is not defined for {}", nameOf(x.dtype()));
  return x;
}

TensorView nonEmpty(TensorView x, const Axes& axes) {
  for (const int axis : axes) check(x.size(axis) != 0, "an empty axis has no extreme");
  return x;
}

Extreme extreme(Combiner combiner, TensorView x, const Axes& axes, bool keepAxes) {
  TensorView position;
  for (const int axis : sortedAxes(axes, x.rank())) {
    const TensorView inner = positionsAlong(x, axis);
    position = position.defined() ? position * countAlong(x, {axis}) + inner : inner;
  }
  if (axes.empty()) return {x, full(x.fusion(), x.shape(), 0, DataType::Int64)};
  const auto results =
      prim::reduce(combiner, {nonEmpty(x, axes), expand(position, x.shape())}, axes);
  return {finished(results[0], x.dtype(), axes, keepAxes),
          finished(results[1], DataType::Int64, axes, keepAxes)};
}

/// `x` to the power 1 / `order`, with a zero gradient at zero, as eager's norms have.
TensorView root(TensorView x, double order) {
  return order > 0 ? pow(relu(x), 1 / order) : pow(x, 1 / order);
}

}  // namespace

TensorView sum(TensorView x, const Axes& axes, bool keepAxes) {
  return reduced(Combiner::Sum, accumulable(x), axes, keepAxes);
}

TensorView prod(TensorView x, const Axes& axes, bool keepAxes) {
  return reduced(Combiner::Product, accumulable(x), axes, keepAxes);
}

TensorView mean(TensorView x, const Axes& axes, bool keepAxes) {
  return finished(sum(widen(floating(x)), axes) / countAlong(x, axes), x.dtype(), axes, keepAxes);
}

TensorView amax(TensorView x, const Axes& axes, bool keepAxes) {
  return reduced(Combiner::Max, nonEmpty(x, axes), axes, keepAxes);
}

TensorView amin(TensorView x, const Axes& axes, bool keepAxes) {
  return reduced(Combiner::Min, nonEmpty(x, axes), axes, keepAxes);
}

TensorView extremeOrNan(Combiner combiner, TensorView x, const Axes& axes, bool keepAxes) {
  if (axes.empty()) return x;
  Node node = prim::reduce(combiner, {nonEmpty(x, axes)}, axes)[0].node();
  std::get<op::Reduce>(node.op).nansTie = true;
  return finished(x.fusion().add(std::move(node)), x.dtype(), axes, keepAxes);
}

TensorView any(TensorView x, const Axes& axes, bool keepAxes) {
  return reduced(Combiner::Max, cast(x, DataType::Bool), axes, keepAxes);
}

TensorView all(TensorView x, const Axes& axes, bool keepAxes) {
  return reduced(Combiner::Min, cast(x, DataType::Bool), axes, keepAxes);
}

TensorView logSumExp(TensorView x, const Axes& axes, bool keepAxes) {
  const DataType dtype = floatingType(x.dtype());
  const TensorView wide = widen(cast(x, dtype));
  const TensorView highest = detach(reduced(Combiner::Max, wide, axes, false));
  // An infinite shift would turn an infinite result into NaN. The clamp makes it finite.
  const double limit = highestFinite(wide.dtype());
  const TensorView shift = clamp(highest, -limit, limit);
  const TensorView total = sum(exp(wide - unsqueeze(shift, axes)), axes);
  return finished(log(total) + shift, dtype, axes, keepAxes);
}

TensorView vectorNorm(TensorView x, double order, const Axes& axes, bool keepAxes) {
  const TensorView wide = widen(floating(x));
  const TensorView norm = [&] {
    if (order == 0) return sum(replacing(wide, cast(ne(wide, 0), wide.dtype())), axes);
    if (order == 1) return sum(abs(wide), axes);
    if (order == 2) return root(sum(wide * wide, axes), order);
    if (std::isinf(order))
      return extremeOrNan(order > 0 ? Combiner::Max : Combiner::Min, abs(wide), axes);
    return root(sum(pow(relu(abs(wide)), order), axes), order);
  }();
  return finished(norm, x.dtype(), axes, keepAxes);
}

Extreme maxWithIndex(TensorView x, const Axes& axes, bool keepAxes) {
  return extreme(Combiner::ArgMax, x, axes, keepAxes);
}

Extreme minWithIndex(TensorView x, const Axes& axes, bool keepAxes) {
  return extreme(Combiner::ArgMin, x, axes, keepAxes);
}

Statistics statistics(TensorView x, const Axes& axes, const Operand& correction, bool keepAxes) {
  const DataType dtype = computeType(floating(x).dtype());
  const auto moments = axes.empty() ? prim::reduce(Combiner::Moments, {unsqueeze(x, {0})}, {0})
                                    : prim::reduce(Combiner::Moments, {x}, axes);
  TensorView freedom = cast(countAlong(x, axes), dtype);
  if (!correction.literal() || numberAs<double>(*correction.literal()) != 0) {
    freedom = relu(freedom - correction);
  }
  return {finished(moments[0], dtype, axes, keepAxes),
          finished(moments[1] * reciprocal(freedom), dtype, axes, keepAxes)};
}

TensorView cumsum(TensorView x, int axis) {
  x = accumulable(x);
  return roundTo(prim::scan(Combiner::Sum, x, axis, computeType(x.dtype())), x.dtype());
}

TensorView cumprod(TensorView x, int axis) {
  x = accumulable(x);
  return roundTo(prim::scan(Combiner::Product, x, axis, computeType(x.dtype())), x.dtype());
}

TensorView countAlong(TensorView x, const Axes& axes) {
  Expr elements = 1;
  for (const int axis : axes) elements = elements * x.size(axis);
  return prim::size(x.fusion(), elements);
}

TensorView sumToShape(TensorView x, const Shape& shape) {
  const int leading = x.rank() - count(shape);
  check(leading >= 0, "a sum cannot add an axis");
  Axes stretched;
  for (int axis = 0; axis < count(shape); ++axis) {
    if (shape[axis] == x.size(leading + axis)) continue;
    check(shape[axis] == 1, "axis {} was not broadcast", axis);
    stretched.push_back(axis);
  }
  Axes axes = axisRange(0, leading);
  for (const int axis : stretched) axes.push_back(leading + axis);
  return unsqueeze(sum(widen(x), axes), stretched);
}

}  // namespace braze
