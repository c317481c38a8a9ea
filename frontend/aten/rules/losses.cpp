// Losses, and the operators that autograd calls for their gradients.
#include "csrc/ops/losses.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "csrc/base/containers.h"
#include "frontend/aten/table.h"
#include "frontend/aten/versions.h"

namespace braze::aten {
namespace {

TensorView hinge(TensorView x) {
  return clampToNumber(floatingType(x.dtype()), ElementOp::AtLeast, x, 0.0);
}

LossReduction reductionOf(Call& call) {
  const int64_t code = call["reduction"].integer();
  require(code >= 0 && code <= 2, "the reduction is unknown");
  return static_cast<LossReduction>(code);
}

/// The loss of one element, from the input and the target in their common compute type.
using ElementLoss = TensorView (*)(TensorView x, TensorView target, Call& call);

struct LossTraits {
  bool followsTarget = false;  ///< the target's layout, and not the input's, decides the result's
  bool takesIntegers = false;
};

Rule elementLoss(ElementLoss loss, LossTraits traits = {}) {
  return [=](Call& call) {
    const DataType own = call[0].value().dtype();
    require(call[1].value().dtype() == own, "the input and the target differ in dtype");
    require(isFloating(own) || (traits.takesIntegers && isInteger(own)),
            "the operator needs a floating tensor");
    const DataType dtype = floatingType(own);
    const auto wide = [&](int i) { return widen(cast(call[i].value(), dtype)); };
    const TensorView result = reduceLoss(loss(wide(0), wide(1), call), reductionOf(call), dtype);
    if (result.rank() == 0) return fresh(result);
    const int first = traits.followsTarget ? 1 : 0;
    return freshPointwise(result, {call[first].tensor(), call[1 - first].tensor()});
  };
}

/// From the slope of one element's loss.
Rule elementLossGradient(ElementLoss slope) {
  return [slope](Call& call) {
    const TensorView x = call["self"].floating();
    const TensorView target = call["target"].value();
    require(call[0].value().dtype() == x.dtype() && target.dtype() == x.dtype(),
            "the tensors differ in dtype");
    TensorView g = call[0].wide();
    if (reductionOf(call) == LossReduction::Mean) g = g / countAlong(x, axisRange(0, x.rank()));
    const TensorView gradient = slope(widen(x), widen(target), call) * g;
    return fresh(expand(roundTo(gradient, x.dtype()), x.shape()));
  };
}

void requireAlike(Call& call) {
  require(call[0].value().shape() == call[1].value().shape(),
          "the input and the target differ in shape");
}

/// `loss` times the argument `name`, which may not widen it.
TensorView weighted(TensorView loss, Call& call, std::string_view name) {
  if (!call[name].given()) return loss;
  return expand(loss * cast(call[name].floating(), loss.dtype()), loss.shape());
}

/// Half the square of `x` up to `limit`, and linear from there.
TensorView huber(TensorView x, TensorView limit) {
  const TensorView inner = clamp(x, -limit, limit);
  return inner * (x - inner * 0.5);
}

TensorView limitOf(const Argument& argument, TensorView model) {
  require(argument.within(std::numeric_limits<float>::min(), HUGE_VAL),
          "the limit is not positive");
  return argument.like(model);
}

TensorView binaryCrossEntropy(TensorView x, TensorView target, Call& call) {
  constexpr double kLowestLog = -100;
  constexpr double kLeastVariance = 1e-12;
  requireAlike(call);
  x = asserted(x, (x >= 0) & (x <= 1) & (target >= 0) & (target <= 1));
  // Eager bounds the slope at both ends; the last term is zero, and has that slope.
  const TensorView saturated = x * (1.0 - x) < kLeastVariance;
  const TensorView p = where(saturated, detach(x), x);
  const TensorView loss = (target - 1.0) * clampMin(log1p(-p), kLowestLog) -
                          target * clampMin(log(p), kLowestLog) +
                          where(saturated, (x - detach(x)) * (p - target) / kLeastVariance, 0.0);
  return weighted(loss, call, "weight");
}

TensorView binaryCrossEntropyOfLogits(TensorView x, TensorView target, Call& call) {
  requireAlike(call);
  TensorView logarithm = logSigmoid(x);
  if (call["pos_weight"].given()) {
    logarithm = logarithm * (weighted(target, call, "pos_weight") - target + 1.0);
  }
  return weighted((1.0 - target) * x - logarithm, call, "weight");
}

Results marginRanking(Call& call) {
  const TensorView first = call[0].value();
  const TensorView second = call[1].value();
  const TensorView target = call["target"].value();
  require(first.rank() == second.rank() && first.rank() == target.rank(),
          "the tensors differ in rank");
  require(first.dtype() != DataType::Bool && second.dtype() != DataType::Bool,
          "the operator is not defined for bool");
  const TensorView losses = hinge(-target * (first - second) + call["margin"].operand());
  const TensorView result = reduceLoss(widen(losses), reductionOf(call), losses.dtype());
  if (result.rank() == 0) return fresh(result);
  return freshPointwise(result, {call["target"].tensor(), call[0].tensor(), call[1].tensor()});
}

void addElementLosses(Table& table) {
  using T = TensorView;
  table.add("mse_loss", elementLoss([](T x, T y, Call&) { return pow(x - y, 2); }));
  table.add("l1_loss", elementLoss([](T x, T y, Call&) { return abs(x - y); }));
  table.add("huber_loss",
            elementLoss([](T x, T y, Call& c) { return huber(x - y, limitOf(c["delta"], x)); }));
  table.add("smooth_l1_loss", elementLoss([](T x, T y, Call& c) {
              if (c["beta"].isLiteral(0)) return abs(x - y);
              const T beta = limitOf(c["beta"], x);
              return huber(x - y, beta) * reciprocal(beta);
            }));
  table.add("kl_div", elementLoss(
                          [](T x, T y, Call& c) {
                            return c["log_target"].flag() ? exp(y) * (y - x) : xLogY(y, y) - y * x;
                          },
                          {.followsTarget = true}));
  table.add("soft_margin_loss", elementLoss([](T x, T y, Call& c) {
              requireAlike(c);
              return -logSigmoid(x * y);
            }));
  table.add("hinge_embedding_loss", elementLoss(
                                        [](T x, T y, Call& c) {
                                          return where(ne(y, 1), hinge(c["margin"].like(x) - x),
                                                       0.0) +
                                                 where(ne(y, -1), x, 0.0);
                                        },
                                        {.followsTarget = true}));
  table.add("poisson_nll_loss",
            elementLoss(
                [](T x, T y, Call& c) {
                  const T loss =
                      c["log_input"].flag() ? exp(x) - y * x : x - y * log(x + c["eps"].like(x));
                  if (!c["full"].flag()) return loss;
                  const T stirling = y * log(y) - y + log(y * (2 * std::numbers::pi)) * 0.5;
                  return loss + where(y <= 1, 0.0, stirling);
                },
                {.takesIntegers = true}));
  table.add("margin_ranking_loss", marginRanking);
  table.add("binary_cross_entropy", elementLoss(binaryCrossEntropy));
  table.add("binary_cross_entropy_with_logits",
            elementLoss(binaryCrossEntropyOfLogits, {.followsTarget = true}));

  table.add("mse_loss_backward",
            elementLossGradient([](T x, T y, Call&) { return (x - y) * 2.0; }));
  table.add("huber_loss_backward", elementLossGradient([](T x, T y, Call& c) {
              const T delta = limitOf(c["delta"], x);
              return clamp(x - y, -delta, delta);
            }));
  table.add("smooth_l1_loss_backward", elementLossGradient([](T x, T y, Call& c) {
              return clamp((x - y) / limitOf(c["beta"], x), -1.0, 1.0);
            }));
}

/// Checks the scores, the target and the weights against each other.
ClassLossOptions classOptions(Call& call) {
  const TensorView scores = call["self"].floating();
  const TensorView target = call["target"].value();
  require(scores.rank() >= 1, "the scores have no classes");
  const int axis = scores.rank() == 1 ? 0 : 1;
  Shape shape = scores.shape();
  if (!isFloating(target.dtype())) {
    const bool takesBytes = scores.rank() <= 2 && target.dtype() == DataType::UInt8;
    require(target.dtype() == DataType::Int64 || takesBytes, "classes must be int64");
    shape.erase(shape.begin() + axis);
  }
  require(target.shape() == shape, "the target does not match the scores");
  const TensorView weight = call["weight"].value();
  require(!weight.defined() ||
              (weight.dtype() == scores.dtype() && weight.shape() == Shape{scores.size(axis)}),
          "the weights do not match the scores");
  return {weight, reductionOf(call), call["ignore_index"].operand()};
}

Results crossEntropyLoss(Call& call) {
  ClassLossOptions options = classOptions(call);
  require(!isFloating(call["target"].value().dtype()) || call["ignore_index"].integer() < 0,
          "probabilities have no ignored class");
  const Argument smoothing = call["label_smoothing"];
  require(smoothing.within(0, 1), "the smoothing is out of range");
  if (smoothing.within(std::numeric_limits<double>::min(), 1)) {
    options.labelSmoothing = smoothing.operand();
  }
  return fresh(crossEntropy(call["self"].value(), call["target"].value(), options));
}

Rule negativeLogLikelihood(int lowestRank, int highestRank, bool withTotalWeight) {
  return [=](Call& call) -> Results {
    const TensorView scores = call["self"].value();
    require(scores.rank() >= lowestRank && scores.rank() <= highestRank, "the rank is wrong");
    const ClassLossOptions options = classOptions(call);
    const auto [loss, totalWeight] = nllLoss(scores, call["target"].value(), options);
    if (!withTotalWeight) return fresh(loss);
    return {fresh(loss), fresh(loss.rank() > 0 ? full(call.fusion(), {}, 0, loss.dtype())
                                               : detach(totalWeight))};
  };
}

Results negativeLogLikelihoodGradient(Call& call) {
  const ClassLossOptions options = classOptions(call);
  const TensorView scores = call["self"].value();
  const WeightedTarget target = weighTarget(scores, call["target"].value(), options);
  require(call[0].value().dtype() == scores.dtype(), "the tensors differ in dtype");
  const bool isEach = options.reduction == LossReduction::None;
  TensorView g = reshape(call[0].wide(), isEach ? target.index.shape() : Shape());
  if (options.reduction == LossReduction::Mean) g = g / reshape(call["total_weight"].wide(), {});
  const TensorView picked = where(target.counted, -g * target.weight, 0.0);
  const TensorView isTarget = eq(positionsAlong(scores, target.axis), target.index);
  return fresh(roundTo(where(isTarget, picked, 0.0), scores.dtype()));
}

}  // namespace

void addLosses(Table& table) {
  addElementLosses(table);
  table.add("cross_entropy_loss", crossEntropyLoss);
  table.add("nll_loss_nd", negativeLogLikelihood(1, std::numeric_limits<int>::max(), false));
  table.add("nll_loss", negativeLogLikelihood(1, 2, false));
  table.add("nll_loss2d", negativeLogLikelihood(4, 4, false));
  table.add("nll_loss_forward", negativeLogLikelihood(1, 2, true));
  table.add("nll_loss2d_forward", negativeLogLikelihood(4, 4, true));
  table.add("nll_loss_backward nll_loss2d_backward", negativeLogLikelihoodGradient);
}

}  // namespace braze::aten
