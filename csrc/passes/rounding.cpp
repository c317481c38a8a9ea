#include "csrc/passes/rounding.h"

#include <algorithm>
#include <vector>

#include "csrc/base/containers.h"
#include "csrc/ir/match.h"
#include "csrc/ops/promotion.h"

namespace braze {
namespace {

/// How closely the users of a value depend on its bits.
enum class Demand : uint8_t {
  Unused,
  Half,   ///< every use ends in a rounding to a half type
  Full,   ///< some use reaches a wider output
  Exact,  ///< some use feeds a discontinuity
};

struct Use {
  Demand demand = Demand::Unused;
  bool stored = false;  ///< is an output, or is moved into one unchanged
  int users = 0;
};

/// How many of the node's first operands it only moves, and so shares its dtype with.
int movedOperands(const Node& node) {
  if (node.is<op::Gather>()) return 1;
  const bool moves = node.isView() || node.is<op::Pad>() || node.is<op::Concat>();
  return moves || applies(node, ElementOp::Detach) ? count(node.operands) : 0;
}

bool jumpsWith(const Node& node, int operand) {
  if (!isFloating(node.dtype) || isFloat8(node.dtype)) return true;
  if (const auto* elementwise = node.as<op::Elementwise>()) {
    return operand < infoOf(elementwise->op).discontinuousOperands;
  }
  const auto* reduce = node.as<op::Reduce>();
  return reduce != nullptr && findsIndex(reduce->combiner);
}

std::vector<Use> findUses(const Fusion& fusion) {
  std::vector<Use> uses(fusion.size());
  for (const Output& output : fusion.outputs()) {
    const Demand demand = isHalf(fusion[output.value].dtype) ? Demand::Half : Demand::Full;
    uses[output.value] = {demand, true, uses[output.value].users + 1};
  }
  for (TensorId id = fusion.size() - 1; id >= 0; --id) {
    const Node& node = fusion[id];
    const Use use = uses[id];
    if (use.demand == Demand::Unused) continue;
    const int moved = movedOperands(node);
    const bool ends = isHalf(node.dtype) && moved == 0 && use.demand != Demand::Exact;
    for (int i = 0; i < count(node.operands); ++i) {
      Use& operand = uses[node.operands[i]];
      const Demand passed = ends ? Demand::Half : use.demand;
      operand.demand = std::max(operand.demand, jumpsWith(node, i) ? Demand::Exact : passed);
      operand.stored = operand.stored || (use.stored && i < moved && isHalf(node.dtype));
      ++operand.users;
    }
  }
  return uses;
}

class Settler {
 public:
  explicit Settler(const Fusion& fusion) : fusion_(fusion), uses_(findUses(fusion)) {}

  Fusion run() && {
    for (TensorId id = 0; id < fusion_.size(); ++id) {
      Node node = fusion_[id];
      const Use& use = uses_[id];
      if (dropsRounding(node, use)) node.dtype = DataType::Float32;
      if (use.demand == Demand::Half) allowApproximation(node);
      if (use.demand == Demand::Half || use.demand == Demand::Full) contract(node);
      result_.add(std::move(node));
    }
    for (const Output& output : fusion_.outputs()) result_.add(output);
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool dropsRounding(const Node& node, const Use& use) const {
    if (!isHalf(node.dtype)) return false;
    if (const int moved = movedOperands(node); moved > 0) {
      return anyOf(std::span(node.operands).first(moved),
                   [&](TensorId operand) { return result_[operand].dtype != node.dtype; });
    }
    return node.is<op::Elementwise>() && !applies(node, ElementOp::Cast) && !use.stored &&
           use.demand == Demand::Half;
  }

  void contract(Node& node) const {
    const bool subtracts = applies(node, ElementOp::Sub);
    if (!subtracts && !applies(node, ElementOp::Add)) return;
    for (const int side : {0, 1}) {
      const Node& product = result_[node.operands[side]];
      const Use& use = uses_[node.operands[side]];
      // A product that is smaller than the sum is cheaper to compute once.
      if (!applies(product, ElementOp::Mul) || product.dtype != DataType::Float32 ||
          use.users != 1 || product.shape() != node.shape()) {
        continue;
      }
      const ElementOp subtraction = side == 0 ? ElementOp::Fms : ElementOp::Fnma;
      node.op = op::Elementwise{subtracts ? subtraction : ElementOp::Fma};
      node.operands = {product.operands[0], product.operands[1], node.operands[1 - side]};
      return;
    }
  }

  const Fusion& fusion_;
  std::vector<Use> uses_;
  Fusion result_;
};

/// Turns a choice whose condition is the constant true into a cast of what it chooses.
void resolveChoice(Node& node, const Fusion& fusion) {
  if (!applies(node, ElementOp::Where) || fusion[node.operands[0]].op != Op(op::Constant{true}) ||
      fusion[node.operands[1]].shape() != node.shape()) {
    return;
  }
  node.op = op::Elementwise{ElementOp::Cast};
  node.operands = {node.operands[1]};
}

}  // namespace

void allowApproximation(Node& node) {
  if (computeType(node.dtype) != DataType::Float32) return;
  if (auto* reduce = std::get_if<op::Reduce>(&node.op)) reduce->approximate = true;
  if (auto* elementwise = std::get_if<op::Elementwise>(&node.op)) {
    elementwise->approximate = !infoOf(elementwise->op).approximateCode.empty();
  }
}

Fusion settleArithmetic(const Fusion& fusion) { return Settler(fusion).run(); }

Fusion settleRounding(const Fusion& fusion) {
  const Fusion settled = settleArithmetic(fusion);
  Fusion result;
  std::vector<TensorId> source(settled.size());
  for (TensorId id = 0; id < settled.size(); ++id) {
    Node node = settled[id];
    for (TensorId& operand : node.operands) operand = source[operand];
    resolveChoice(node, result);
    const bool passesOn = applies(node, ElementOp::Detach) || converts(node);
    source[id] = passesOn && result[node.operands[0]].dtype == node.dtype ? node.operands[0] : id;
    result.add(std::move(node));
  }
  for (const Output& output : settled.outputs()) result.add(output);
  return result;
}

}  // namespace braze
