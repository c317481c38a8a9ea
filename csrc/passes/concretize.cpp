#include "csrc/passes/concretize.h"

#include <unordered_map>
#include <utility>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "csrc/ir/primitives.h"

namespace braze {
namespace {

/// Builds the nodes again with real sizes. A symbol gets its value from the first node to have it.
class Concretizer {
 public:
  Concretizer(const Fusion& fusion, std::span<const TensorLayout> inputs)
      : fusion_(fusion), inputs_(inputs) {}

  Fusion run() && {
    check(inputs_.size() == fusion_.inputs().size(), "the Fusion takes {} tensors, not {}",
          fusion_.inputs().size(), inputs_.size());
    for (TensorId id = 0; id < fusion_.size(); ++id) {
      const Node& node = fusion_[id];
      bind(node, (node.is<op::Input>() ? input(node) : operation(node)).node());
    }
    for (const Output& output : fusion_.outputs()) {
      const TensorView value(result_, output.value);
      if (output.overwrites != kNoTensor) {
        result_.write(TensorView(result_, output.overwrites), value);
      } else {
        result_.output(value, mapped(output.strides, [&](const Expr& e) { return valueOf(e); }));
      }
    }
    return std::move(result_);
  }

 private:
  TensorView input(const Node& node) {
    const size_t position = result_.inputs().size();
    const TensorLayout& layout = inputs_[position];
    check(layout.dtype == node.dtype && count(layout.sizes) == node.rank(),
          "input {} must be {} of rank {}, not {} of rank {}", position, nameOf(node.dtype),
          node.rank(), nameOf(layout.dtype), layout.sizes.size());
    for (int i = 0; i < node.rank(); ++i) {
      const Expr& extent = node.logical[i].extent;
      check(!extent.isConstant() || extent == layout.sizes[i],
            "axis {} of input {} must have extent {}", i, position, extent.constantTerm());
    }
    return result_.input(layout);
  }

  TensorView operation(Node node) {
    // An elementwise node's extents follow from its operands, and may be symbols of its own.
    if (node.is<op::Elementwise>()) node.logical.clear();
    for (IterDomain& axis : node.logical) axis.extent = valueOf(axis.extent);
    if (auto* size = std::get_if<op::Size>(&node.op)) size->value = valueOf(size->value);
    if (auto* slice = std::get_if<op::Slice>(&node.op)) slice->start = valueOf(slice->start);
    if (auto* pad = std::get_if<op::Pad>(&node.op)) pad->before = valueOf(pad->before);
    return prim::checked(result_, std::move(node));
  }

  void bind(const Node& symbolic, const Node& concrete) {
    for (size_t i = 0; i < symbolic.logical.size(); ++i) {
      const Atom* atom = symbolic.logical[i].extent.asAtom();
      if (atom != nullptr && atom->kind == Atom::Kind::Symbol) {
        values_.emplace(atom->id, concrete.logical[i].extent.value());
      }
    }
  }

  Expr valueOf(const Expr& e) const {
    return evaluate(e, [&](const Atom& symbol) {
      const auto found = values_.find(symbol.id);
      check(found != values_.end(), "no tensor has the extent n{}", symbol.id);
      return found->second;
    });
  }

  const Fusion& fusion_;
  std::span<const TensorLayout> inputs_;
  Fusion result_;
  std::unordered_map<int, int64_t> values_;
};

}  // namespace

Fusion concretize(const Fusion& fusion, std::span<const TensorLayout> inputs) {
  return Concretizer(fusion, inputs).run();
}

}  // namespace braze
