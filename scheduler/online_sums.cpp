#include "scheduler/online_sums.h"

#include <map>
#include <optional>
#include <utility>

#include "csrc/base/containers.h"
#include "csrc/ir/match.h"
#include "csrc/ir/primitives.h"
#include "csrc/ops/elementwise.h"
#include "csrc/ops/views.h"
#include "csrc/passes/rebuild.h"

namespace braze {
namespace {

/// How many nodes may lie between a maximum and the shift that is made of it.
constexpr int kMaxGuardDepth = 6;

/// sum(exp(x - shift))
struct ShiftedSum {
  TensorId max;
  TensorId shift;
  bool sharesTerms;  ///< with other users
};

class Joiner {
 public:
  explicit Joiner(const Fusion& fusion) : fusion_(fusion), users_(fusion.size()) {
    for (const Output& output : fusion.outputs()) ++users_[output.value];
    for (TensorId id = 0; id < fusion.size(); ++id) {
      for (const TensorId operand : fusion[id].operands) ++users_[operand];
    }
    for (TensorId id = 0; id < fusion.size(); ++id) {
      const std::optional<ShiftedSum> sum = match(fusion[id]);
      if (!sum) continue;
      sums_.emplace(id, *sum);
      // The quick exponential is precise near 0, where the terms that count are. Terms that have
      // other users keep their formula, so that they are computed once.
      const bool mayBeQuick = std::get<op::Reduce>(fusion[id].op).approximate || !sum->sharesTerms;
      online_.try_emplace(sum->max, Online{true}).first->second.approximate &= mayBeQuick;
    }
  }

  TensorView operator()(Fusion& result, Node node, TensorId original) {
    if (const auto sum = sums_.find(original); sum != sums_.end())
      return totalOf(sum->second, result, node);
    const auto online = online_.find(original);
    if (online == online_.end()) return result.add(std::move(node));
    node.op = op::Reduce{Combiner::SumExp, online->second.approximate};
    const TensorView max = online->second.max = result.add(std::move(node));
    online->second.sum = prim::checked(result, {op::Component{1}, max.dtype(), {}, {max.id()}});
    return max;
  }

 private:
  struct Online {
    bool approximate;
    TensorView max;
    TensorView sum;
  };

  /// The maximum of `x` over the axes of `sum` that `id` is computed from.
  [[nodiscard]] TensorId maxBehind(TensorId id, TensorId x, const Node& sum, int depth) const {
    const Node& node = fusion_[id];
    if (reduces(node, Combiner::Max))
      return node.operands[0] == x && node.logical == sum.logical ? id : kNoTensor;
    if (depth == 0 || !(node.is<op::Elementwise>() || node.is<op::Broadcast>())) return kNoTensor;
    for (const TensorId operand : node.operands) {
      if (const TensorId max = maxBehind(operand, x, sum, depth - 1); max != kNoTensor) return max;
    }
    return kNoTensor;
  }

  [[nodiscard]] bool isPlain(const ShiftedSum& sum) const {
    return reducedBehind(fusion_, sum.shift) == sum.max;
  }

  [[nodiscard]] std::optional<ShiftedSum> match(const Node& sum) const {
    if (!reduces(sum, Combiner::Sum) || !applies(fusion_[sum.operands[0]], ElementOp::Exp))
      return std::nullopt;
    const Node& terms = fusion_[sum.operands[0]];
    const Node& difference = fusion_[terms.operands[0]];
    if (!applies(difference, ElementOp::Sub) || terms.dtype != sum.dtype ||
        difference.dtype != sum.dtype)
      return std::nullopt;
    const TensorId shift = difference.operands[1];
    const ShiftedSum found{maxBehind(shift, difference.operands[0], sum, kMaxGuardDepth), shift,
                           users_[sum.operands[0]] > 1};
    if (found.max == kNoTensor) return std::nullopt;
    Shape perRow = terms.shape();
    for (const int axis : combinedAxes(sum)) perRow[axis] = 1;
    const bool rescales = !found.sharesTerms && fusion_[shift].shape() == perRow;
    return isPlain(found) || rescales ? std::optional(found) : std::nullopt;
  }

  TensorView totalOf(const ShiftedSum& sum, Fusion& result, const Node& node) const {
    const auto& [approximate, max, total] = online_.at(sum.max);
    if (isPlain(sum)) return total;
    const Node& difference = result[result[node.operands[0]].operands[0]];
    const TensorView shift = squeeze({result, difference.operands[1]}, combinedAxes(node));
    return exp(max - widen(shift)) * where(isInf(max), 1.0, total);
  }

  const Fusion& fusion_;
  std::vector<int> users_;
  std::map<TensorId, ShiftedSum> sums_;
  std::map<TensorId, Online> online_;  ///< by the Max that it replaces
};

}  // namespace

TensorId reducedBehind(const Fusion& fusion, TensorId id) {
  const auto* broadcast = fusion[id].as<op::Broadcast>();
  if (broadcast == nullptr) return kNoTensor;
  const TensorId result = fusion[id].operands[0];
  const Node& node = fusion[result];
  const Node& reduction = node.is<op::Component>() ? fusion[node.operands[0]] : node;
  const std::vector<int> added =
      filtered(positions(broadcast->source), [&](int axis) { return broadcast->source[axis] < 0; });
  return reduction.is<op::Reduce>() && added == combinedAxes(reduction) ? result : kNoTensor;
}

Fusion joinSumsOfExponentials(const Fusion& fusion) { return rebuild(fusion, Joiner(fusion)); }

}  // namespace braze
