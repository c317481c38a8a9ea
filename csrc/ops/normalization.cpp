#include "csrc/ops/normalization.h"

#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "csrc/ir/primitives.h"
#include "csrc/ops/elementwise.h"

namespace braze {
namespace {

TensorView wideFloating(TensorView x) {
  check(isFloating(x.dtype()), "{} cannot be normalised", nameOf(x.dtype()));
  return widen(x);
}

/// The shift cancels out of the result, so its gradient need not be computed.
TensorView highestAlong(TensorView wide, int axis) {
  return unsqueeze(detach(prim::reduce(Combiner::Max, {wide}, {axis})[0]), {axis});
}

TensorView scaled(TensorView x, TensorView weight) {
  return weight.defined() ? x * cast(weight, x.dtype()) : x;
}

TensorView shifted(TensorView x, TensorView bias) {
  return bias.defined() ? x + cast(bias, x.dtype()) : x;
}

TensorView perChannel(TensorView values, int rank) {
  return values.defined() ? alongAxis(values, 1, rank) : values;
}

/// For a weight that varies along no long reduced axis, and so folds into the scale.
Normalized foldedNorm(TensorView x, const Statistics& moments, TensorView weight, TensorView bias,
                      const Operand& epsilon) {
  const TensorView inverse = rsqrt(moments.variance + epsilon);
  const TensorView result =
      shifted((wideFloating(x) - moments.mean) * scaled(inverse, weight), bias);
  return {roundTo(result, x.dtype()), moments.mean, moments.variance, inverse};
}

Axes lastAxes(TensorView x, int axes) {
  check(axes >= 1 && axes <= x.rank(), "a tensor of rank {} has no last {} axes", x.rank(), axes);
  return axisRange(x.rank() - axes, x.rank());
}

}  // namespace

TensorView softmax(TensorView x, int axis) {
  const TensorView wide = wideFloating(x);
  const TensorView weights = exp(wide - highestAlong(wide, axis));
  return roundTo(weights * reciprocal(sum(weights, {axis}, true)), x.dtype());
}

LogSoftmaxParts logSoftmaxParts(TensorView x, int axis) {
  const TensorView wide = wideFloating(x);
  const TensorView highest = highestAlong(wide, axis);
  return {highest, log(sum(exp(wide - highest), {axis}, true))};
}

TensorView logSoftmax(TensorView x, int axis) {
  const TensorView wide = wideFloating(x);
  const auto [highest, logSum] = logSoftmaxParts(wide, axis);
  return roundTo(wide - highest - logSum, x.dtype());
}

Normalized layerNorm(TensorView x, int axes, TensorView weight, TensorView bias,
                     const Operand& epsilon) {
  const TensorView wide = wideFloating(x);
  Normalized norm = foldedNorm(wide, statistics(wide, lastAxes(x, axes), 0, true), {}, {}, epsilon);
  norm.result = roundTo(shifted(scaled(norm.result, weight), bias), x.dtype());
  return norm;
}

Normalized rmsNorm(TensorView x, int axes, TensorView weight, const Operand& epsilon) {
  const TensorView wide = wideFloating(x);
  const TensorView square = mean(wide * wide, lastAxes(x, axes), true);
  const TensorView inverse = rsqrt(square + epsilon);
  return {roundTo(scaled(wide * inverse, weight), x.dtype()), {}, square, inverse};
}

Normalized channelNorm(TensorView x, const Axes& axes, TensorView weight, TensorView bias,
                       const Operand& epsilon) {
  return foldedNorm(x, statistics(x, axes, 0, true), perChannel(weight, x.rank()),
                    perChannel(bias, x.rank()), epsilon);
}

Normalized batchNorm(TensorView x, TensorView weight, TensorView bias, const Operand& epsilon) {
  return channelNorm(x, nonChannelAxes(x), weight, bias, epsilon);
}

Normalized batchNorm(TensorView x, const Statistics& given, TensorView weight, TensorView bias,
                     const Operand& epsilon) {
  const auto channels = [&](TensorView values) {
    return perChannel(cast(values, computeType(x.dtype())), x.rank());
  };
  return foldedNorm(x, {channels(given.mean), channels(given.variance)},
                    perChannel(weight, x.rank()), perChannel(bias, x.rank()), epsilon);
}

Normalized groupNorm(TensorView x, int64_t groups, TensorView weight, TensorView bias,
                     const Operand& epsilon) {
  const TensorView grouped = splitChannels(x, 1, groups);
  const auto channels = [&](TensorView values) {
    return values.defined() ? splitChannels(perChannel(values, x.rank()), 1, groups) : values;
  };
  Normalized norm = foldedNorm(grouped, statistics(grouped, axisRange(2, grouped.rank()), 0, true),
                               channels(weight), channels(bias), epsilon);
  norm.result = reshape(norm.result, x.shape());
  return norm;
}

Axes nonChannelAxes(TensorView x) {
  Axes axes = axisRange(0, x.rank());
  std::erase(axes, wrapAxis(1, x.rank()));
  return axes;
}

TensorView splitChannels(TensorView x, int axis, int64_t groups) {
  check(groups > 0, "there cannot be {} groups", groups);
  Shape shape = x.shape();
  shape[wrapAxis(axis, x.rank())] = floorDiv(x.size(axis), Expr(groups));
  shape.insert(shape.begin() + wrapAxis(axis, x.rank()), groups);
  return reshape(x, shape);
}

Dropped dropout(TensorView x, const Operand& probability) {
  const TensorView wide = wideFloating(x);
  const TensorView dropped = probability.as(x.fusion(), wide.dtype());
  const TensorView kept = prim::random(x.fusion(), x.shape()) >= dropped;
  // A product and not a choice, because eager turns a dropped infinity into NaN.
  return {roundTo(wide * where(kept, reciprocal(1.0 - dropped), 0.0), x.dtype()), kept};
}

TensorView uniform(Fusion& fusion, const Shape& shape, DataType dtype) {
  check(isFloating(dtype), "there are no uniform fractions in {}", nameOf(dtype));
  const TensorView value = cast(prim::random(fusion, shape), dtype);
  if (dtype == DataType::Float64) {
    const TensorView high = value + cast(prim::random(fusion, shape), dtype) * 0x1p-24;
    return high +
           apply(ElementOp::Floor, {cast(prim::random(fusion, shape), dtype) * 32.0}) * 0x1p-53;
  }
  return isNarrowFloat(dtype) ? where(eq(value, 1.0), 0.0, value) : value;
}

}  // namespace braze
