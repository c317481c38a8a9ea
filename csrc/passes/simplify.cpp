#include "csrc/passes/simplify.h"

#include <unordered_map>
#include <utility>

#include "csrc/base/containers.h"
#include "csrc/ir/primitives.h"
#include "csrc/passes/rebuild.h"

namespace braze {
namespace {

size_t hashOf(const Node& node) {
  size_t hash = std::visit(
      Overloaded{[](const op::Constant& constant) { return std::hash<Number>()(constant.value); },
                 [](const op::Size& size) { return size.value.hash(); },
                 [](const op::Slice& slice) { return slice.start.hash(); },
                 [](const op::Random& random) { return static_cast<size_t>(random.stream); },
                 [&](const auto& /*other*/) { return node.op.index(); }},
      node.op);
  for (const TensorId operand : node.operands) hash = mixHash(hash, operand);
  for (const IterDomain& axis : node.logical) hash = mixHash(hash, axis.extent.hash());
  return hash;
}

TensorView filled(TensorView value, const Node& like) {
  const TensorView typed = prim::elementwise(ElementOp::Cast, {value}, like.dtype);
  return prim::broadcast(typed, std::vector<int>(like.rank(), -1), like.shape());
}

bool movesNothing(const Node& node, const Node& operand) {
  if (node.dtype != operand.dtype || node.shape() != operand.shape()) return false;
  if (const auto* permute = node.as<op::Permute>())
    return permute->source == positions(permute->source);
  if (const auto* slice = node.as<op::Slice>()) return slice->step == 1;
  return node.isView() || node.is<op::Pad>() || node.is<op::Concat>();
}

class Simplifier {
 public:
  explicit Simplifier(const Fusion& fusion) : fusion_(fusion) {}

  TensorView operator()(Fusion& result, Node node, TensorId original) {
    if (node.elements() > 0) {
      if (const TensorView folded = withoutEmptyOperands(result, node, original); folded.defined())
        return folded;
    }
    if (!node.operands.empty() && movesNothing(node, result[node.operands[0]]))
      return {result, node.operands[0]};

    const size_t hash = hashOf(node);
    const auto [first, last] = byHash_.equal_range(hash);
    for (auto same = first; same != last; ++same) {
      if (result[same->second] == node) return {result, same->second};
    }
    byHash_.emplace(hash, result.size());
    return result.add(std::move(node));
  }

 private:
  /// Drops the empty pieces of a concatenation. Returns what replaces the node, if anything does.
  TensorView withoutEmptyOperands(Fusion& result, Node& node, TensorId original) const {
    const auto isEmpty = [&](TensorId operand) { return result[operand].elements() == 0; };
    if (node.is<op::Concat>()) std::erase_if(node.operands, isEmpty);
    if (node.is<op::Pad>() && isEmpty(node.operands[0]))
      return filled({result, node.operands[1]}, node);

    const auto* component = node.as<op::Component>();
    const Node& reduction =
        fusion_[component != nullptr ? fusion_[original].operands[0] : original];
    if (reduction.reducedElements() > 0) return {};
    const auto identity = identityOf(std::get<op::Reduce>(reduction.op).combiner, reduction.dtype);
    return filled(
        prim::constant(result, identity[component != nullptr ? component->result : 0], node.dtype),
        node);
  }

  const Fusion& fusion_;
  std::unordered_multimap<size_t, TensorId> byHash_;
};

}  // namespace

Fusion simplify(const Fusion& fusion) { return rebuild(fusion, Simplifier(fusion)); }

}  // namespace braze
