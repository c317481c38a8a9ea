#include "csrc/analysis/signs.h"

#include "csrc/base/containers.h"
#include "csrc/ir/match.h"
#include "csrc/ir/number.h"

namespace braze {
namespace {

bool isNonNegative(ElementOp op, const std::vector<TensorId>& operands,
                   const std::vector<bool>& known) {
  using enum ElementOp;
  const auto holds = [&](int i) { return known[operands[i]]; };
  const auto productHolds = [&] { return operands[0] == operands[1] || (holds(0) && holds(1)); };
  switch (op) {
    case Abs:
    case Sqrt:
    case Rsqrt:
    case Hypot:
    case Exp:
    case Exp2:
    case Cosh:
    case Sigmoid:
    case Logistic2:
    case Softplus:
    case Erfc:
    case NormalCdf:
    case Relu: return true;
    case Cast:
    case Round:
    case Detach:
    case Copy:
    case Pin:
    case Reciprocal:
    case Pow:
    case Expm1:
    case Log1p:
    case Tanh: return holds(0);
    case Add:
    case Div:
    case Minimum:
    case AtMost:
    case LowerTo: return holds(0) && holds(1);
    case Mul: return productHolds();
    case Fma: return productHolds() && holds(2);
    case Maximum:
    case AtLeast:
    case RaiseTo: return holds(0) || holds(1);
    case Where:
    case IfPositive:
    case IfAboveZero: return holds(1) && holds(2);
    default: return false;
  }
}

}  // namespace

std::vector<bool> findNonNegative(const Fusion& fusion) {
  std::vector<bool> known(fusion.size());
  for (TensorId id = 0; id < fusion.size(); ++id) {
    const Node& node = fusion[id];
    if (const auto* constant = node.as<op::Constant>()) {
      known[id] = numberAs<double>(constant->value) >= 0;
    } else if (node.dtype == DataType::Bool || node.is<op::Iota>() || node.is<op::Random>()) {
      known[id] = true;
    } else if (const auto* size = node.as<op::Size>()) {
      known[id] = size->value.isConstant() && size->value.value() >= 0;
    } else if (!isFloating(node.dtype) || node.operands.empty()) {
      continue;  // integers wrap around
    } else if (const auto* elementwise = node.as<op::Elementwise>()) {
      known[id] = isNonNegative(elementwise->op, node.operands, known);
    } else if (node.is<op::Component>()) {
      known[id] = reduces(fusion[node.operands[0]], Combiner::Moments);
    } else if (node.is<op::Gather>()) {
      known[id] = known[node.operands[0]];
    } else {
      known[id] = allOf(node.operands, [&](TensorId operand) { return known[operand]; });
    }
  }
  return known;
}

}  // namespace braze
