#include "csrc/ops/losses.h"

#include "csrc/base/check.h"
#include "csrc/ir/number.h"
#include "csrc/ops/elementwise.h"
#include "csrc/ops/normalization.h"

namespace braze {
namespace {

int classAxis(TensorView scores) { return scores.rank() == 1 ? 0 : 1; }

TensorView total(TensorView x) { return sum(x, axisRange(0, x.rank())); }

TensorView weighted(TensorView scores, TensorView weight) {
  if (!weight.defined()) return scores;
  return scores * alongAxis(cast(weight, scores.dtype()), classAxis(scores), scores.rank());
}

/// `losses` has extent 1 along the class axis.
ClassLoss overTargets(TensorView losses, const WeightedTarget& target, LossReduction reduction,
                      DataType dtype) {
  losses = where(target.counted, losses, 0.0);
  const TensorView totalWeight = total(target.weight);
  const TensorView loss = [&] {
    if (reduction == LossReduction::None) return squeeze(losses, {target.axis});
    return reduction == LossReduction::Sum ? total(losses) : total(losses) / totalWeight;
  }();
  return {roundTo(loss, dtype), roundTo(totalWeight, dtype)};
}

TensorView probabilityLoss(TensorView logits, TensorView target, const ClassLossOptions& options) {
  const int axis = classAxis(logits);
  const DataType dtype = promote(logits.dtype(), target.dtype());
  TensorView wanted = cast(target, computeType(dtype));
  if (options.labelSmoothing) {
    const TensorView share = options.labelSmoothing->as(logits.fusion(), wanted.dtype());
    wanted = wanted * (1.0 - share) + share / countAlong(logits, {axis});
  }
  const TensorView terms = weighted(logSoftmax(widen(logits), axis) * wanted, options.weight);
  return reduceLoss(-sum(terms, {axis}), options.reduction, dtype);
}

}  // namespace

TensorView reduceLoss(TensorView losses, LossReduction reduction, DataType dtype) {
  if (reduction == LossReduction::Sum) losses = total(losses);
  if (reduction == LossReduction::Mean) losses = mean(losses, axisRange(0, losses.rank()));
  return roundTo(losses, dtype);
}

WeightedTarget weighTarget(TensorView scores, TensorView target, const ClassLossOptions& options) {
  check(
      isFloating(scores.dtype()) && isInteger(target.dtype()) && target.rank() + 1 == scores.rank(),
      "the target must hold one class for each row of floating scores");
  const int axis = classAxis(scores);
  const DataType dtype = computeType(scores.dtype());
  Shape shape = scores.shape();
  shape[axis] = 1;
  const TensorView classes = expand(unsqueeze(cast(target, DataType::Int64), {axis}), shape);
  const TensorView counted = ne(classes, options.ignoredClass);
  const TensorView index = where(counted, classes, 0);
  if (!options.weight.defined()) return {axis, counted, index, cast(counted, dtype)};
  const TensorView weights = alongAxis(detach(options.weight), axis, scores.rank());
  return {axis, counted, index, where(counted, cast(gather(weights, axis, index), dtype), 0.0)};
}

ClassLoss nllLoss(TensorView logProbabilities, TensorView target, const ClassLossOptions& options) {
  const WeightedTarget classes = weighTarget(logProbabilities, target, options);
  const TensorView picked = widen(gather(logProbabilities, classes.axis, classes.index));
  return overTargets(-picked * classes.weight, classes, options.reduction,
                     logProbabilities.dtype());
}

TensorView crossEntropy(TensorView logits, TensorView target, const ClassLossOptions& options) {
  if (isFloating(target.dtype())) return probabilityLoss(logits, target, options);
  const WeightedTarget classes = weighTarget(logits, target, options);
  const int axis = classes.axis;
  const TensorView wide = widen(logits);
  const auto [highest, logSum] = logSoftmaxParts(wide, axis);
  const TensorView picked = gather(wide, axis, classes.index);
  TensorView losses = (logSum - (picked - highest)) * classes.weight;
  if (options.labelSmoothing) {
    const TensorView share = options.labelSmoothing->as(logits.fusion(), wide.dtype());
    // Measured from the target's logit, the mean need not wait for the maximum.
    const TensorView origin =
        detach(ifPositive(abs(picked) - highestFinite(wide.dtype()), 0.0, picked));
    const TensorView even =
        options.weight.defined()
            ? mean(weighted(logSum - (wide - highest), options.weight), {axis}, true)
            : logSum - (origin - highest) - mean(wide - origin, {axis}, true);
    if (options.weight.defined() && options.reduction == LossReduction::Mean) {
      // Eager divides each part by the total weight. If that is zero, one is NaN and one infinite.
      const auto meanOf = [&](TensorView part) {
        return overTargets(part, classes, options.reduction, wide.dtype()).loss;
      };
      return roundTo(meanOf(losses) * (1.0 - share) + meanOf(even) * share, logits.dtype());
    }
    losses = losses * (1.0 - share) + even * share;
  }
  return overTargets(losses, classes, options.reduction, logits.dtype()).loss;
}

}  // namespace braze
