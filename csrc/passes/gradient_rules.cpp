#include "csrc/passes/gradient_rules.h"

#include <algorithm>
#include <map>
#include <utility>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "csrc/ir/chain_rule.h"
#include "csrc/ir/match.h"
#include "csrc/ops/elementwise.h"
#include "csrc/ops/reductions.h"
#include "csrc/passes/gradient_sums.h"

namespace braze {
namespace {

/// A gather's gradient compares each index with each position. That is allowed while it takes
/// little time, or few comparisons for each element that is moved anyway.
constexpr double kFewComparisons = 1 << 22;
constexpr double kComparisonsPerElement = 8;

TensorView sumFromEnd(TensorView x, int axis) { return flip(cumsum(flip(x, axis), axis), axis); }

/// The product of the other elements, without dividing by zero.
TensorView productOfOthers(TensorView x, const Axes& axes) {
  const TensorView isZero = eq(x, 0.0);
  const TensorView factors = where(isZero, 1.0, x);
  const TensorView otherZeros = sum(isZero, axes, true) - cast(isZero, DataType::Int64);
  return where(eq(otherZeros, 0), prod(factors, axes, true) / factors, 0.0);
}

TensorView cumprodGradient(TensorView g, TensorView x, TensorView y, int axis) {
  const TensorView zeros = cumsum(eq(x, 0.0), axis);
  const TensorView isFirstZero = eq(x, 0.0) & eq(zeros, 1);
  const TensorView beforeZero = sumFromEnd(g * y, axis) / where(eq(x, 0.0), 1.0, x);
  return where(isFirstZero, sumFromEnd(g * cumprod(where(isFirstZero, 1.0, x), axis), axis),
               beforeZero);
}

TensorView gatherGradient(TensorView g, TensorView source, int axis, TensorView index,
                          GradientSums& sums) {
  const auto indices = static_cast<double>(index.node().elements());
  const double moved = std::max(indices, static_cast<double>(source.node().elements()));
  check(indices * static_cast<double>(source.size(axis).value()) <=
            std::max(kFewComparisons, kComparisonsPerElement * moved),
        "the gradient of a gather needs a scatter with colliding indices");
  // The forward pass has checked the indices, and narrow ones compare in one instruction.
  const DataType narrow =
      source.size(axis).value() <= INT32_MAX ? DataType::Int32 : DataType::Int64;
  const TensorView places = cast(positionsAlong(source, axis), narrow);
  index = cast(index, narrow);
  TensorView scattered;
  if (index.size(axis) == 1) {
    scattered = where(eq(places, index), g, 0.0);
    sums.know(scattered, axis, g);
  } else {
    const TensorView hits = eq(unsqueeze(places, {axis + 1}), unsqueeze(index, {axis}));
    scattered = sum(where(hits, unsqueeze(g, {axis}), 0.0), {axis + 1});
  }
  for (int other = 0; other < source.rank(); ++other) {
    if (source.size(other) == 1) continue;
    scattered = pad(scattered, other, 0, source.size(other) - scattered.size(other));
  }
  return scattered;
}

/// `g` in `dtype`, which for one that came in that dtype and was only widened is the input itself.
TensorView narrowed(TensorView g, DataType dtype) {
  const TensorView source =
      applies(g.node(), ElementOp::Cast) ? TensorView(g.fusion(), g.node().operands[0]) : g;
  return source.node().is<op::Input>() && source.dtype() == dtype ? source : roundTo(g, dtype);
}

/// Gradients are kept in compute types, and rounded only where they leave the Fusion.
class Differentiator {
 public:
  Differentiator(const Fusion& forward, const std::vector<TensorId>& targets)
      : forward_(forward),
        active_(activeNodes(forward, targets)),
        isTarget_(forward.size()),
        pending_(forward.size()),
        wide_(forward.size()),
        result_{forward, std::vector<TensorId>(forward.size(), kNoTensor),
                std::vector<bool>(forward.size())} {
    for (const TensorId target : targets) isTarget_[target] = true;
  }

  void seed(TensorId output, const TensorLayout& gradient) {
    const TensorView g = result_.joint.input(gradient);
    check(g.shape() == forward_[output].shape(), "a gradient has another shape than its output");
    if (!active_[output]) return;
    pending_[output].terms.push_back(cast(g, computeType(forward_[output].dtype)));
    result_.reached[output] = true;
  }

  Adjoint run() && {
    // Parameters come last, so that their sums can continue those that the other nodes needed.
    std::vector<bool> isParameter(forward_.size());
    for (TensorId id = 0; id < forward_.size(); ++id) {
      const Node& node = forward_[id];
      const bool moves = node.isView() || applies(node, ElementOp::Cast) || annotates(node);
      isParameter[id] = node.is<op::Input>() || (moves && isParameter[node.operands[0]]);
      if (const auto* component = node.as<op::Component>()) {
        components_[{node.operands[0], component->result}] = id;
      }
    }
    for (const bool parameters : {false, true}) {
      for (TensorId id = forward_.size() - 1; id >= 0; --id) {
        if (result_.reached[id] && isParameter[id] == parameters) propagate(id);
      }
    }
    return std::move(result_);
  }

 private:
  void propagate(TensorId id) {
    const Node& node = forward_[id];
    const TensorView g = sums_.total(std::exchange(pending_[id], {}), node.shape());
    if (isTarget_[id]) return deliver(id, g);
    for (const TensorId operand : node.operands) {
      if (active_[operand]) result_.reached[operand] = true;
    }
    if (g.defined()) std::visit([&](const auto& op) { pull(op, id, g); }, node.op);
  }

  /// Targets that get the same gradient share one tensor, as in eager.
  void deliver(TensorId target, TensorView g) {
    const Node& node = forward_[target];
    if (!g.defined()) g = full(result_.joint, node.shape(), 0, node.dtype);
    TensorView& rounded = delivered_[{g.id(), node.dtype}];
    if (!rounded.defined()) rounded = narrowed(g, node.dtype);
    result_.gradients[target] = rounded.id();
  }

  TensorView wide(TensorId id) {
    if (!wide_[id].defined()) wide_[id] = widen({result_.joint, id});
    return wide_[id];
  }
  TensorView operand(TensorId id, int i = 0) {
    const std::vector<TensorId>& operands = forward_[id].operands;
    return i < count(operands) ? wide(operands[i]) : TensorView();
  }

  void give(TensorId id, int operand, TensorView term) {
    const TensorId to = forward_[id].operands[operand];
    if (active_[to]) pending_[to].terms.push_back(cast(term, computeType(forward_[to].dtype)));
  }

  template <class Leaf>
  void pull(const Leaf& /*leaf*/, TensorId /*id*/, TensorView /*g*/) {}

  void pull(const op::Elementwise& elementwise, TensorId id, TensorView g) {
    const Node& node = forward_[id];
    ChainRule rule{g, wide(id), operand(id, 0), operand(id, 1), operand(id, 2)};
    if (elementwise.op == ElementOp::Mul && node.operands[0] == node.operands[1]) {
      return give(id, 0, g * 2.0 * rule.a);
    }
    for (const int i : positions(node.operands)) {
      const auto& formula = infoOf(elementwise.op).gradients[i];
      if (active_[node.operands[i]] && formula.call != nullptr) give(id, i, formula.call(rule));
    }
  }

  void pull(const op::Broadcast& broadcast, TensorId id, TensorView g) {
    const Shape from = operand(id).shape();
    const Shape aligned = mapped(broadcast.source, [&](int at) { return at < 0 ? 1 : from[at]; });
    give(id, 0, reshape(sums_.total({{g}}, aligned), from));
  }

  void pull(const op::Permute& order, TensorId id, TensorView g) {
    const auto inverse = [&](int axis) { return positionOf(order.source, axis); };
    give(id, 0, permute(g, mapped(positions(order.source), inverse)));
  }

  void pull(const op::Reshape& /*reshape*/, TensorId id, TensorView g) {
    give(id, 0, reshape(g, operand(id).shape()));
  }

  void pull(const op::Slice& slice, TensorId id, TensorView g) {
    if (g.size(slice.axis) != 0) pending_[forward_[id].operands[0]].pieces.push_back({slice, g});
  }

  void pull(const op::Pad& pad, TensorId id, TensorView g) {
    check(!active_[forward_[id].operands[1]], "padding has no gradient");
    give(id, 0, narrow(g, pad.axis, pad.before, operand(id).size(pad.axis)));
  }

  void pull(const op::Concat& concat, TensorId id, TensorView g) {
    Expr start = 0;
    for (const int i : positions(forward_[id].operands)) {
      const Expr length = operand(id, i).size(concat.axis);
      give(id, i, narrow(g, concat.axis, start, length));
      start = start + length;
    }
  }

  void pull(const op::Gather& gather, TensorId id, TensorView g) {
    if (g.node().elements() == 0) return;
    give(id, 0, gatherGradient(g, operand(id), gather.axis, operand(id, 1), sums_));
  }

  void pull(const op::Scan& scan, TensorId id, TensorView g) {
    check(scan.combiner <= Combiner::Product, "a running extreme has no gradient");
    give(id, 0,
         scan.combiner == Combiner::Sum ? sumFromEnd(g, scan.axis)
                                        : cumprodGradient(g, operand(id), wide(id), scan.axis));
  }

  void pull(const op::Reduce& reduce, TensorId id, TensorView g) {
    const Axes axes = combinedAxes(forward_[id]);
    const TensorView x = operand(id);
    g = unsqueeze(g, axes);
    switch (reduce.combiner) {
      case Combiner::Sum: return give(id, 0, expand(g, x.shape()));
      case Combiner::Moments: return give(id, 0, expand(g / countAlong(x, axes), x.shape()));
      case Combiner::Product: return give(id, 0, g * productOfOthers(x, axes));
      case Combiner::ArgMax:
      case Combiner::ArgMin: {
        const TensorView chosen = unsqueeze(wide(components_.at({id, 1})), axes);
        return give(id, 0, where(eq(operand(id, 1), chosen), g, 0.0));
      }
      case Combiner::Max:
      case Combiner::Min:
      case Combiner::SumExp:
      case Combiner::SumExpTimes: {
        const TensorView equals = eq(x, unsqueeze(wide(id), axes));
        const TensorView ties = cast(reduce.nansTie ? equals | isNan(x) : equals, g.dtype());
        return give(id, 0, g / sum(ties, axes, true) * ties);
      }
    }
  }

  void pull(const op::Component& component, TensorId id, TensorView g) {
    const TensorId reduce = forward_[id].operands[0];
    check(reduces(forward_[reduce], Combiner::Moments),
          "a sum of shifted exponentials has no gradient");
    if (component.result != 1) return;
    const Axes axes = combinedAxes(forward_[reduce]);
    give(reduce, 0, (operand(reduce) - unsqueeze(wide(reduce), axes)) * unsqueeze(g * 2.0, axes));
  }

  const Fusion& forward_;
  std::vector<bool> active_;
  std::vector<bool> isTarget_;
  std::vector<Contributions> pending_;
  std::vector<TensorView> wide_;
  std::map<std::pair<TensorId, int>, TensorId> components_;
  std::map<std::pair<TensorId, DataType>, TensorView> delivered_;
  GradientSums sums_;
  Adjoint result_;
};

}  // namespace

std::vector<bool> activeNodes(const Fusion& fusion, const std::vector<TensorId>& sources) {
  std::vector<bool> active(fusion.size());
  for (const TensorId source : sources) active[source] = true;
  for (TensorId id = 0; id < fusion.size(); ++id) {
    const Node& node = fusion[id];
    active[id] = isFloating(node.dtype) && !applies(node, ElementOp::Detach) &&
                 (active[id] || anyOf(node.operands, [&](TensorId each) { return active[each]; }));
  }
  return active;
}

Adjoint differentiate(const Fusion& forward, const std::vector<std::optional<TensorLayout>>& given,
                      const std::vector<TensorId>& targets) {
  check(given.size() == forward.outputs().size(), "the Fusion has {} outputs",
        forward.outputs().size());
  Differentiator differentiator(forward, targets);
  for (const int i : positions(given)) {
    if (const auto& gradient = given[i]) differentiator.seed(forward.outputs()[i].value, *gradient);
  }
  return std::move(differentiator).run();
}

}  // namespace braze
