#include "frontend/group/results.h"

#include <c10/util/accumulate.h>

#include <algorithm>
#include <utility>

#include "csrc/base/containers.h"

namespace braze::frontend {
namespace {

/// The axes from the largest stride to the smallest.
std::vector<int64_t> memoryOrder(c10::IntArrayRef strides) {
  std::vector<int64_t> order(strides.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) { return strides[axis]; });
  return order;
}

at::Tensor permuted(const at::Tensor& tensor, const std::vector<int64_t>& order) {
  return std::ranges::is_sorted(order) ? tensor : tensor.permute(order);
}

/// All the elements of the dense `base` with the sizes of `geometry`, in its order of axes.
at::Tensor rearranged(const at::Tensor& base, const aten::Geometry& geometry) {
  const std::vector<int64_t> order = memoryOrder(geometry.strides);
  std::vector<int64_t> inverse(order.size());
  for (int i = 0; i < count(order); ++i) inverse[order[i]] = i;
  const auto sizes = mapped(order, [&](int64_t axis) { return geometry.sizes[axis]; });
  return permuted(permuted(base, memoryOrder(base.strides())).view(sizes), inverse);
}

at::Tensor viewOf(const at::Tensor& base, const aten::Delivery& delivery) {
  const aten::Geometry& geometry = delivery.geometry;
  // The gradient of as_strided takes two kernels, and those of view and permute as a rule none.
  if (!delivery.detached && needsGradient(base) && geometry.offset == 0 &&
      base.is_non_overlapping_and_dense() &&
      c10::multiply_integers(geometry.sizes) == base.numel()) {
    at::Tensor view = rearranged(base, geometry);
    if (view.strides() == geometry.strides) return view;
  }
  return (delivery.detached ? base.detach() : base)
      .as_strided(geometry.sizes, geometry.strides, base.storage_offset() + geometry.offset);
}

at::Tensor deliverTensor(const aten::Delivery& delivery, const FusionArguments& arguments,
                         const Tensors& outputs, const Tensors& earlier) {
  using Kind = aten::Delivery::Kind;
  switch (delivery.kind) {
    case Kind::Input: return *arguments.inputs[delivery.index];
    case Kind::Output: return outputs[delivery.index];
    case Kind::ViewOfInput: return viewOf(*arguments.inputs[delivery.index], delivery);
    case Kind::ViewOfOutput: return viewOf(outputs[delivery.index], delivery);
    case Kind::Repeat: break;
  }
  return earlier[delivery.index];
}

}  // namespace

void ResultRecipe::deliver(const Signature& signature, const FusionArguments& arguments,
                           const Tensors& outputs, int parameters, Stack& stack) const {
  Tensors delivered;
  for (const aten::Delivery& delivery : tensors) {
    delivered.push_back(deliverTensor(delivery, arguments, outputs, delivered));
  }
  assembly.push(&signature, delivered, parameters, stack);
}

}  // namespace braze::frontend
