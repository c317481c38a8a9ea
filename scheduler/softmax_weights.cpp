#include "scheduler/softmax_weights.h"

#include <array>
#include <set>
#include <utility>

#include "csrc/base/containers.h"
#include "csrc/ir/match.h"
#include "csrc/ir/primitives.h"
#include "csrc/passes/rebuild.h"
#include "csrc/passes/rounding.h"
#include "scheduler/online_sums.h"

namespace braze {
namespace {

bool isLinearIn(const Node& node, int operand) {
  using enum ElementOp;
  const auto* elementwise = node.as<op::Elementwise>();
  if (elementwise == nullptr) return node.isView();
  return contains(std::array{Add, Sub, Neg, Mul, Fma, Fms, Fnma}, elementwise->op) ||
         (elementwise->op == Div && operand == 0);
}

/// For each value, whether all that comes of it is terms of sums.
std::vector<bool> findSummed(const Fusion& fusion) {
  std::vector<bool> summed(fusion.size(), true);
  for (const Output& output : fusion.outputs()) summed[output.value] = false;
  for (TensorId id = fusion.size() - 1; id >= 0; --id) {
    const Node& node = fusion[id];
    for (const int i : positions(node.operands)) {
      if (!reduces(node, Combiner::Sum) && !(summed[id] && isLinearIn(node, i)))
        summed[node.operands[i]] = false;
    }
  }
  return summed;
}

class Cheapener {
 public:
  explicit Cheapener(const Fusion& fusion) : fusion_(fusion), summed_(findSummed(fusion)) {
    for (TensorId id = 0; id < fusion.size(); ++id) {
      if (!isWeight(id)) continue;
      const TensorId softmax = softmaxOfShifted(fusion[id].operands[0]);
      if (softmax != kNoTensor) quick_.insert({id, softmax});
    }
  }

  TensorView operator()(Fusion& result, Node node, TensorId original) const {
    if (quick_.contains(original)) allowApproximation(node);
    if (!isWeight(original) || !isLogSoftmax(fusion_[fusion_[original].operands[0]]))
      return result.add(std::move(node));
    const std::vector<TensorId> parts = result[node.operands[0]].operands;
    const TensorView total(result, result[parts[1]].operands[0]);
    node.operands = {parts[0]};
    allowApproximation(node);
    const TensorView weight = result.add(std::move(node));
    const TensorView scale = prim::elementwise(ElementOp::Reciprocal, {total}, total.dtype());
    return prim::elementwise(ElementOp::Mul, {weight, scale}, weight.dtype());
  }

 private:
  [[nodiscard]] bool isWeight(TensorId id) const {
    return summed_[id] && applies(fusion_[id], ElementOp::Exp) &&
           fusion_[id].dtype == DataType::Float32;
  }

  /// The SumExp of `x`, if `id` is `x` less its maximum.
  [[nodiscard]] TensorId softmaxOfShifted(TensorId id) const {
    const Node& node = fusion_[id];
    if (!applies(node, ElementOp::Sub) || node.dtype != DataType::Float32) return kNoTensor;
    const TensorId max = reducedBehind(fusion_, node.operands[1]);
    const bool fits = max != kNoTensor && reduces(fusion_[max], Combiner::SumExp) &&
                      fusion_[max].operands[0] == node.operands[0];
    return fits ? max : kNoTensor;
  }

  [[nodiscard]] bool isLogSoftmax(const Node& node) const {
    if (!applies(node, ElementOp::Sub) || node.dtype != DataType::Float32) return false;
    const TensorId softmax = softmaxOfShifted(node.operands[0]);
    const Node& logarithm = fusion_[node.operands[1]];
    if (softmax == kNoTensor || !applies(logarithm, ElementOp::Log)) return false;
    const TensorId total = reducedBehind(fusion_, logarithm.operands[0]);
    return total != kNoTensor && fusion_[total].is<op::Component>() &&
           fusion_[total].operands[0] == softmax;
  }

  const Fusion& fusion_;
  std::vector<bool> summed_;
  std::set<TensorId> quick_;  ///< exponentials, and the reductions that share them
};

}  // namespace

Fusion cheapenSoftmaxWeights(const Fusion& fusion) { return rebuild(fusion, Cheapener(fusion)); }

}  // namespace braze
