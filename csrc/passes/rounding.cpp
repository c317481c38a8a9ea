#include "csrc/passes/rounding.h"

#include <algorithm>
#include <array>
#include <vector>

#include "csrc/analysis/products.h"
#include "csrc/analysis/signs.h"
#include "csrc/base/containers.h"
#include "csrc/ir/match.h"
#include "csrc/ops/promotion.h"

namespace braze {
namespace {

/// How many bits of a value reach a result.
enum class Demand : uint8_t {
  Unused,
  Half,  ///< every use ends in a rounding to a half type
  Full,  ///< some use reaches a wider output
};

/// How far back a value must be computed to the bit as eager computes it.
enum class Exactness : uint8_t {
  None,
  /// It feeds the edge of a function's domain, as in `sqrt(a * a - b * b)`, where a last bit can
  /// make NaN. The last bits of a sum are not eager's anyway.
  UpToSums,
  All,  ///< it feeds a discontinuity
};

struct Use {
  Demand demand = Demand::Unused;
  Exactness exactness = Exactness::None;
  /// What users beyond a pin ask for. It applies again from the next stored value on.
  Exactness beyondPin = Exactness::None;
  bool stored = false;  ///< is written somewhere, or is moved unchanged into a value that is
  int users = 0;

  [[nodiscard]] bool isLoose() const {
    return demand != Demand::Unused && exactness == Exactness::None;
  }
};

Demand demandOfStoring(DataType dtype) { return isHalf(dtype) ? Demand::Half : Demand::Full; }

/// How many of the node's first operands it only moves, and so shares its dtype with.
int movedOperands(const Node& node) {
  if (node.is<op::Gather>()) return 1;
  const bool moves = node.isView() || node.is<op::Pad>() || node.is<op::Concat>();
  return moves || annotates(node) ? count(node.operands) : 0;
}

/// Whether it is the choice that `replacing` makes: a write of its second operand.
bool replaces(const Node& node, const Fusion& fusion) {
  return applies(node, ElementOp::Where) && fusion[node.operands[0]].op == Op(op::Constant{true});
}

/// Whether storing the node stores elements of that operand.
bool passesOn(const Node& node, int operand) {
  return operand < movedOperands(node) || applies(node, ElementOp::Cast) ||
         applies(node, ElementOp::Where);
}

bool jumpsWith(const Node& node, int operand) {
  if (!isFloating(node.dtype) || isFloat8(node.dtype)) return true;
  if (const auto* elementwise = node.as<op::Elementwise>()) {
    return operand < infoOf(elementwise->op).discontinuousOperands;
  }
  const auto* reduce = node.as<op::Reduce>();
  return reduce != nullptr && findsIndex(reduce->combiner);
}

/// Whether the node is NaN for some values that its first operand may take.
bool hasEdge(const Node& node, const std::vector<bool>& nonNegative) {
  using enum ElementOp;
  const auto* elementwise = node.as<op::Elementwise>();
  if (elementwise == nullptr) return false;
  if (contains(std::array{Asin, Acos, Acosh, Atanh}, elementwise->op)) return true;
  return contains(std::array{Sqrt, Rsqrt, Pow, Log, Log2, Log10, Log1p}, elementwise->op) &&
         !nonNegative[node.operands[0]];
}

Exactness throughSums(const Node& node, Exactness exactness) {
  const bool sums =
      reduces(node, Combiner::Sum) || reduces(node, Combiner::Moments) || node.is<op::Scan>();
  return sums && exactness == Exactness::UpToSums ? Exactness::None : exactness;
}

std::vector<Use> findUses(const Fusion& fusion) {
  const std::vector<bool> nonNegative = findNonNegative(fusion);
  std::vector<Use> uses(fusion.size());
  std::vector<bool> isOutput(fusion.size());
  for (const Output& output : fusion.outputs()) {
    Use& use = uses[output.value];
    use = {.demand = demandOfStoring(fusion[output.value].dtype),
           .stored = true,
           .users = use.users + 1};
    isOutput[output.value] = true;
  }
  for (TensorId id = fusion.size() - 1; id >= 0; --id) {
    const Node& node = fusion[id];
    Use& use = uses[id];
    if (applies(node, ElementOp::Pin)) {
      use = {.demand = demandOfStoring(node.dtype),
             .beyondPin = std::max(use.exactness, use.beyondPin),
             .stored = true};
    } else if (isOutput[id]) {
      use.exactness = std::max(use.exactness, use.beyondPin);
    }
    if (use.demand == Demand::Unused) continue;
    const bool ends = isHalf(node.dtype) && movedOperands(node) == 0;
    for (int i = 0; i < count(node.operands); ++i) {
      Exactness own = i == 0 && hasEdge(node, nonNegative) ? Exactness::UpToSums : Exactness::None;
      if (jumpsWith(node, i)) own = Exactness::All;
      Use& operand = uses[node.operands[i]];
      operand.demand = std::max(operand.demand, ends ? Demand::Half : use.demand);
      operand.exactness = std::max({operand.exactness, own, throughSums(node, use.exactness)});
      operand.beyondPin = std::max(operand.beyondPin, throughSums(node, use.beyondPin));
      operand.stored |= (use.stored && passesOn(node, i)) || (i == 1 && replaces(node, fusion));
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
      if (use.isLoose() && use.demand == Demand::Half) allowApproximation(node);
      if (use.isLoose() && !mayCancelExactly(node, use)) contract(node);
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
           use.isLoose() && use.demand == Demand::Half;
  }

  /// In `a * b - c * d`, and in `a * b - max(a * b)`, equal terms give zero only if both are
  /// rounded alike.
  [[nodiscard]] bool mayCancelExactly(const Node& node, const Use& use) const {
    const auto isProduct = [&](TensorId id) { return applies(result_[id], ElementOp::Mul); };
    const auto isExtreme = [&](TensorId id) {
      const Node& source = result_[viewedTensor(result_, id)];
      return reduces(source, Combiner::Max) || reduces(source, Combiner::Min);
    };
    return applies(node, ElementOp::Sub) &&
           (anyOf(node.operands, isExtreme) ||
            (use.demand == Demand::Full && allOf(node.operands, isProduct)));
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
  if (!replaces(node, fusion) || fusion[node.operands[1]].shape() != node.shape()) return;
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
    if (auto* reduce = std::get_if<op::Reduce>(&node.op)) reduce->nansTie = false;
    const bool mayBeIdle = annotates(node) || converts(node);
    source[id] = mayBeIdle && result[node.operands[0]].dtype == node.dtype ? node.operands[0] : id;
    result.add(std::move(node));
  }
  for (const Output& output : settled.outputs()) result.add(output);
  return result;
}

}  // namespace braze
