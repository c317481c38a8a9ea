#include "scheduler/softmax_means.h"

#include <map>
#include <optional>
#include <utility>

#include "csrc/base/containers.h"
#include "csrc/ir/match.h"
#include "csrc/ir/number.h"
#include "csrc/ir/primitives.h"
#include "csrc/ops/ops.h"
#include "csrc/passes/rebuild.h"

namespace braze {
namespace {

/// What is constant along a row is computed in float64, since it no longer cancels term by term.
/// A shorter row would spend more on that than it saves.
constexpr int64_t kLeastRow = 8192;
constexpr int kMaxDepth = 10;

/// `coefficient` times a tensor that varies along the row, less its maximum if it holds logits.
struct Summand {
  TensorId values;
  TensorView coefficient;
  bool skipsZeroWeights = false;  ///< where the logit is -inf
};

/// The summands and the constant, added up; and if there are logits, times
/// `exp(logits - max(logits))`. Constants and coefficients have one value a row.
struct Form {
  std::vector<Summand> summands;
  TensorView constant;
  TensorId logits = kNoTensor;
  /// Its summand holds no logits, so its sum has no origin, and would lose digits in a difference.
  bool standsAlone = false;

  [[nodiscard]] bool isConstant() const { return summands.empty() && logits == kNoTensor; }
  [[nodiscard]] bool isWeight() const { return summands.empty() && logits != kNoTensor; }
};

using MaybeForm = std::optional<Form>;

Form scaled(Form form, const Operand& by) {
  for (Summand& summand : form.summands) summand.coefficient = summand.coefficient * by;
  form.constant = form.constant * by;
  return form;
}

MaybeForm negated(const MaybeForm& form) {
  return form ? MaybeForm(scaled(*form, -1.0)) : std::nullopt;
}

MaybeForm added(MaybeForm a, const MaybeForm& b) {
  if (!a || !b || a->logits != b->logits || a->standsAlone || b->standsAlone) return std::nullopt;
  append(a->summands, b->summands);
  a->constant = a->constant + b->constant;
  return a;
}

MaybeForm multiplied(MaybeForm a, MaybeForm b) {
  if (!a || !b) return std::nullopt;
  if (b->isConstant() || (b->isWeight() && !a->isConstant())) std::swap(a, b);
  if (a->isConstant()) return scaled(*b, a->constant);
  if (!a->isWeight() || b->logits != kNoTensor) return std::nullopt;
  Form product = scaled(*b, a->constant);
  product.logits = a->logits;
  return product;
}

/// Takes apart the terms of sums over the rows of one softmax.
class Expander {
 public:
  /// `softmaxOf` gives the SumExp of each tensor of logits that has such rows.
  Expander(Fusion& fusion, Axes axes, std::map<TensorId, TensorId> softmaxOf,
           const std::vector<bool>& followsReduction)
      : fusion_(fusion),
        axes_(std::move(axes)),
        softmaxOf_(std::move(softmaxOf)),
        followsReduction_(followsReduction) {}

  /// The sum over each row, with the axes kept; undefined if the terms have another form.
  TensorView sumOf(TensorId terms) {
    const MaybeForm form = formOf(terms, kMaxDepth);
    if (!form || form->logits == kNoTensor || form->summands.empty()) return {};
    const auto isSafe = [&](const Summand& summand) {
      return !summand.skipsZeroWeights || summand.values == form->logits;
    };
    if (!allOf(form->summands, isSafe)) return {};
    const TensorId softmax = softmaxOf_.at(form->logits);
    const TensorView weights =
        prim::checked(fusion_, {op::Component{1}, DataType::Float32, {}, {softmax}});
    TensorView total = form->constant * perRow(weights);
    for (const Summand& summand : form->summands)
      total = total + summand.coefficient * weightedSum({fusion_, form->logits}, summand);
    return cast(total, DataType::Float32);
  }

 private:
  TensorView number(double value) { return prim::constant(fusion_, value, DataType::Float64); }
  TensorView perRow(TensorView x) { return unsqueeze(cast(x, DataType::Float64), axes_); }

  TensorView weightedSum(TensorView logits, const Summand& summand) {
    const TensorView values =
        expand(cast({fusion_, summand.values}, DataType::Float32), logits.shape());
    const std::vector<TensorView> operands = {
        logits,
        summand.skipsZeroWeights ? clampMin(values, -highestFinite(DataType::Float32)) : values,
        softmaxOf_.contains(summand.values) ? values
                                            : full(fusion_, logits.shape(), 0.0, values.dtype())};
    return perRow(prim::reduce(Combiner::SumExpTimes, operands, axes_)[3]) *
           (1 / kWeightedSumScale);
  }

  [[nodiscard]] bool isPerRow(const Node& node) const {
    return node.rank() == 0 || allOf(axes_, [&](int axis) { return node.shape()[axis] == 1; });
  }

  /// A logarithm or reciprocal of a sum is taken again, so that its rounding is not kept.
  TensorView precise(TensorId id) {
    const Node node = fusion_[id];
    const auto wide = [&](TensorId x) { return cast({fusion_, x}, DataType::Float64); };
    if (node.dtype != DataType::Float32) return wide(id);
    if (applies(node, ElementOp::Log)) return log(wide(node.operands[0]));
    return applies(node, ElementOp::Reciprocal) ? 1.0 / wide(node.operands[0]) : wide(id);
  }

  MaybeForm formOf(TensorId id, int depth) {
    if (const auto known = forms_.find(id); known != forms_.end()) return known->second;
    return forms_[id] = takeApart(id, depth);
  }

  MaybeForm takeApart(TensorId id, int depth) {
    const Node node = fusion_[id];
    if (isPerRow(node)) return Form{.constant = precise(id)};
    if (const auto softmax = softmaxOf_.find(id); softmax != softmaxOf_.end())
      return Form{{{id, number(1)}}, perRow({fusion_, softmax->second})};
    const auto* elementwise = node.as<op::Elementwise>();
    const bool isOpen = depth > 0 && elementwise != nullptr && node.dtype == DataType::Float32;
    if (!followsReduction_[id]) return Form{{{id, number(1)}}, number(0), kNoTensor, true};
    if (!isOpen) return std::nullopt;

    const auto operand = [&](int i) { return formOf(node.operands[i], depth - 1); };
    switch (elementwise->op) {
      case ElementOp::Add: return added(operand(0), operand(1));
      case ElementOp::Sub: return added(operand(0), negated(operand(1)));
      case ElementOp::Neg: return negated(operand(0));
      case ElementOp::Mul: return multiplied(operand(0), operand(1));
      case ElementOp::Fma: return added(multiplied(operand(0), operand(1)), operand(2));
      case ElementOp::Fms: return added(multiplied(operand(0), operand(1)), negated(operand(2)));
      case ElementOp::Fnma: return added(negated(multiplied(operand(0), operand(1))), operand(2));
      case ElementOp::Div: return divided(operand(0), operand(1));
      case ElementOp::Exp: return exponential(operand(0), node.operands[0]);
      case ElementOp::Log: return guardedLogarithm(fusion_[node.operands[0]], depth - 1);
      default: return std::nullopt;
    }
  }

  static MaybeForm divided(const MaybeForm& a, const MaybeForm& b) {
    return a && b && b->isConstant() ? MaybeForm(scaled(*a, 1.0 / b->constant)) : std::nullopt;
  }

  /// Whether `id` is logits, less what is constant along the row.
  [[nodiscard]] bool isShifted(TensorId id) const {
    const Node& node = fusion_[id];
    return softmaxOf_.contains(id) ||
           (applies(node, ElementOp::Sub) && isPerRow(fusion_[node.operands[1]]) &&
            isShifted(node.operands[0]));
  }

  MaybeForm exponential(const MaybeForm& power, TensorId id) {
    if (!power || !isShifted(id)) return std::nullopt;
    return Form{{}, exp(power->constant), power->summands[0].values};
  }

  /// Of a softmax with its zeros replaced, as `xLogY` has it.
  MaybeForm guardedLogarithm(const Node choice, int depth) {
    if (!applies(choice, ElementOp::IfPositive)) return std::nullopt;
    const Node& test = fusion_[choice.operands[0]];
    const TensorId p = choice.operands[1];
    if (!applies(test, ElementOp::Abs) || test.operands[0] != p ||
        fusion_[choice.operands[2]].op != Op(op::Constant{1.0}))
      return std::nullopt;
    const MaybeForm weight = formOf(p, depth);
    if (!weight || !weight->isWeight()) return std::nullopt;
    const TensorView scale = weight->constant;
    return Form{{{weight->logits, number(1), true}}, log(where(eq(scale, 0.0), 1.0, scale))};
  }

  Fusion& fusion_;
  const Axes axes_;
  const std::map<TensorId, TensorId> softmaxOf_;
  const std::vector<bool>& followsReduction_;
  std::map<TensorId, MaybeForm> forms_;
};

class Rewriter {
 public:
  TensorView operator()(Fusion& result, Node node, TensorId /*original*/) {
    if (reduces(node, Combiner::Sum) && node.dtype == DataType::Float32) {
      if (const TensorView online = rewritten(result, node); online.defined()) return online;
    }
    return result.add(std::move(node));
  }

 private:
  /// The SumExp reductions of long rows that the terms are computed from, without a view between.
  static std::vector<TensorId> softmaxesBehind(const Fusion& fusion, TensorId terms) {
    std::vector<TensorId> found;
    std::vector<TensorId> level = {terms};
    for (int depth = 0; depth < 2 * kMaxDepth && count(level) < 4 * kMaxDepth; ++depth) {
      std::vector<TensorId> next;
      for (const TensorId id : level) {
        const Node& node = fusion[id];
        if (reduces(node, Combiner::SumExp) && node.dtype == DataType::Float32 &&
            node.reducedElements() >= kLeastRow &&
            fusion[node.operands[0]].shape() == fusion[terms].shape())
          addUnique(found, id);
        if (!node.is<op::Elementwise>() && !node.is<op::Broadcast>()) continue;
        for (const TensorId operand : node.operands) addUnique(next, operand);
      }
      level = std::move(next);
    }
    return found;
  }

  TensorView rewritten(Fusion& fusion, const Node& sum) {
    const std::vector<TensorId> softmaxes = softmaxesBehind(fusion, sum.operands[0]);
    if (softmaxes.empty()) return {};
    const Axes all = combinedAxes(sum);
    const Axes along = combinedAxes(fusion[softmaxes[0]]);
    if (!std::ranges::includes(all, along)) return {};
    std::map<TensorId, TensorId> softmaxOf;
    for (const TensorId id : softmaxes) {
      if (combinedAxes(fusion[id]) == along) softmaxOf[fusion[id].operands[0]] = id;
    }
    for (TensorId id = count(followsReduction_); id < fusion.size(); ++id) {
      followsReduction_.push_back(
          fusion[id].is<op::Reduce>() ||
          anyOf(fusion[id].operands, [&](TensorId each) { return followsReduction_[each]; }));
    }
    const TensorView rows =
        Expander(fusion, along, std::move(softmaxOf), followsReduction_).sumOf(sum.operands[0]);
    if (!rows.defined()) return {};
    return all == along ? squeeze(rows, all) : braze::sum(rows, all);
  }

  std::vector<bool> followsReduction_;
};

}  // namespace

Fusion takeSoftmaxMeansOnline(const Fusion& fusion) { return rebuild(fusion, Rewriter()); }

}  // namespace braze
