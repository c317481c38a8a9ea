#include "csrc/ir/fusion.h"

#include <algorithm>
#include <utility>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "csrc/ir/primitives.h"

namespace braze {

const Node& TensorView::node() const {
  check(defined(), "the tensor is undefined");
  return (*fusion_)[id_];
}

Expr TensorView::size(int axis) const { return shape()[wrapAxis(axis, rank())]; }

TensorView Fusion::input(int rank, DataType dtype) {
  check(rank >= 0, "an input cannot have rank {}", rank);
  Node node{op::Input{}, dtype};
  for (int i = 0; i < rank; ++i) node.logical.push_back({freshExtent()});
  return add(std::move(node));
}

TensorView Fusion::input(const TensorLayout& layout) {
  Node node{op::Input{toShape(layout.strides), std::min(layout.alignment, kMaxAlignment)},
            layout.dtype, mapped(layout.sizes, [](int64_t size) { return IterDomain{size}; })};
  check(layout.strides.size() == layout.sizes.size(), "an input needs one stride for each axis");
  return prim::checked(*this, std::move(node));
}

TensorView Fusion::scalar(DataType dtype, bool weak) {
  return prim::checked(*this, {op::Scalar{weak}, dtype});
}

void Fusion::output(TensorView value, Shape strides) {
  check(value.defined() && &value.fusion() == this, "the output is not a tensor of this Fusion");
  const Shape shape = value.shape();
  const bool sized =
      std::all_of(shape.begin(), shape.end(), [](auto& e) { return e.isConstant(); });
  if (strides.empty() && sized) strides = contiguousStrides(shape);
  check(strides.empty() || strides.size() == shape.size(),
        "an output needs one stride for each axis");
  add(Output{value.id(), std::move(strides)});
}

void Fusion::write(TensorView input, TensorView value) {
  check(&input.fusion() == this && &value.fusion() == this, "the tensor is of another Fusion");
  const auto* target = input.node().as<op::Input>();
  check(target != nullptr, "only an input can be written");
  check(input.dtype() == value.dtype(), "a {} input cannot take a {} value", nameOf(input.dtype()),
        nameOf(value.dtype()));
  check(input.rank() == value.rank(), "the written value has another rank than the input");
  for (int i = 0; i < input.rank(); ++i) {
    const IterDomain& axis = input.node().logical[i];
    if (!axis.extent.isConstant() || !value.size(i).isConstant()) continue;
    check(axis.extent == value.size(i), "the written value has another shape than the input");
    check(axis.type != IterType::Broadcast || axis.extent.value() <= 1,
          "an expanded input cannot be written");
  }
  for (const Output& other : outputs_) {
    check(other.overwrites != input.id(), "the input is written twice");
  }
  add(Output{value.id(), target->strides, target->alignment, input.id()});
}

void Fusion::replaceOutput(int position, TensorView input, TensorView value) {
  write(input, value);
  outputs_.at(position) = outputs_.back();
  outputs_.pop_back();
}

TensorView Fusion::add(Node node) {
  const TensorId id = size();
  if (node.is<op::Input>()) inputs_.push_back(id);
  if (node.is<op::Scalar>()) scalars_.push_back(id);
  if (const auto* random = node.as<op::Random>()) {
    randomStreams_ = std::max(randomStreams_, random->stream + 1);
  }
  nodes_.push_back(std::move(node));
  return {*this, id};
}

void Fusion::add(Output output) { outputs_.push_back(std::move(output)); }

Expr Fusion::freshExtent() { return Expr::symbol(symbols_++, /*least=*/0); }

int64_t Fusion::elementsOfLargestTensor() const {
  int64_t largest = 0;
  for (const Node& node : nodes_) largest = std::max(largest, node.elements());
  return largest;
}

TensorLayout Fusion::inputLayout(int input) const {
  const Node& node = nodes_[inputs_[input]];
  const auto& memory = std::get<op::Input>(node.op);
  return {node.dtype, node.sizes(), valuesOf(memory.strides), memory.alignment};
}

TensorLayout Fusion::outputLayout(int output) const {
  const Output& memory = outputs_[output];
  const Node& node = nodes_[memory.value];
  return {node.dtype, node.sizes(), valuesOf(memory.strides), memory.alignment};
}

int wrapAxis(int64_t axis, int rank) {
  check(axis >= -rank && axis < rank, "axis {} is out of range for a tensor of rank {}", axis,
        rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace braze
