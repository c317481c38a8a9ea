#include "frontend/aten/views.h"

#include <algorithm>
#include <utility>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "csrc/ops/elementwise.h"
#include "frontend/aten/call.h"

namespace braze::aten {
namespace {

/// A view with the same elements in the same order.
Tensor reshaped(const Tensor& x, Geometry geometry, std::function<TensorView(TensorView)> read) {
  const auto restore = [](TensorView base, TensorView value) {
    return reshape(value, base.shape());
  };
  return viewOf(x, std::move(geometry), {std::move(read), restore});
}

Tensor reshaped(const Tensor& x, const Geometry& geometry) {
  return reshaped(x, geometry, [shape = toShape(geometry.sizes)](TensorView base) {
    return reshape(base, shape);
  });
}

}  // namespace

Sizes inferSizes(Sizes sizes, int64_t elements) {
  const int open = positionOf(sizes, -1);
  if (open >= 0) sizes[open] = 1;
  int64_t known = 1;
  for (const int64_t size : sizes) {
    require(size >= 0 && !__builtin_mul_overflow(known, size, &known), "a size is invalid");
  }
  require(open < 0 ? known == elements : known > 0 && elements % known == 0,
          "the shape does not hold the tensor's elements");
  if (open >= 0) sizes[open] = elements / known;
  return sizes;
}

Tensor concatenated(const std::vector<Tensor>& tensors, int64_t dim) {
  DataType dtype = tensors[0].dtype();
  Format format = suggestedFormat(tensors[0].geometry());
  for (const Tensor& tensor : tensors) {
    dtype = promote(dtype, tensor.dtype());
    if (suggestedFormat(tensor.geometry()) != format) format = Format::Contiguous;
  }
  std::vector<TensorView> pieces;
  for (const Tensor& tensor : tensors) {
    // Eager skips an empty vector, whatever the other shapes are.
    if (tensor.sizes() != Sizes{0}) pieces.push_back(cast(tensor.value(), dtype));
  }
  if (pieces.empty()) return fresh(cast(tensors[0].value(), dtype));
  return fresh(cat(pieces, wrapAxis(dim, pieces[0].rank())), format);
}

std::optional<Tensor> reshapedView(const Tensor& x, Sizes sizes) {
  sizes = inferSizes(std::move(sizes), x.elements());
  const std::optional<Sizes> strides = viewStrides(x.geometry(), sizes);
  if (!strides) return std::nullopt;
  return reshaped(x, {sizes, *strides, x.geometry().offset});
}

Tensor squeezedView(const Tensor& x, const Axes& axes) {
  const Axes kept = filtered(positions(x.sizes()), [&](int axis) {
    return x.sizes()[axis] != 1 || !contains(axes, axis);
  });
  return reshaped(x, {pick(x.sizes(), kept), pick(x.strides(), kept), x.geometry().offset});
}

Tensor unsqueezedView(const Tensor& x, int axis) {
  Geometry geometry = x.geometry();
  const int64_t stride = axis == x.rank() ? 1 : x.sizes()[axis] * x.strides()[axis];
  geometry.sizes.insert(geometry.sizes.begin() + axis, 1);
  geometry.strides.insert(geometry.strides.begin() + axis, stride);
  return reshaped(x, geometry, [axis](TensorView base) { return unsqueeze(base, {axis}); });
}

Tensor permutedView(const Tensor& x, const Axes& order) {
  require(sortedAxes(order, x.rank()) == positions(x.sizes()), "the axes are no permutation");
  const Axes inverse = mapped(positions(order), [&](int axis) { return positionOf(order, axis); });
  return viewOf(x, {pick(x.sizes(), order), pick(x.strides(), order), x.geometry().offset},
                {[order](TensorView base) { return permute(base, order); },
                 [inverse](TensorView, TensorView value) { return permute(value, inverse); }});
}

Tensor expandedView(const Tensor& x, Sizes sizes) {
  const int added = count(sizes) - x.rank();
  require(added >= 0, "an expansion cannot drop an axis");
  Sizes strides(sizes.size());
  for (int axis = count(sizes) - 1; axis >= 0; --axis) {
    const int own = axis - added;
    if (own >= 0 && sizes[axis] == -1) sizes[axis] = x.sizes()[own];
    if (own >= 0 && sizes[axis] == x.sizes()[own]) {
      strides[axis] = x.strides()[own];
    } else if (sizes[axis] == 1 && x.rank() > 0 && axis + 1 < count(sizes)) {
      strides[axis] = sizes[axis + 1] * strides[axis + 1];
    }
  }
  const auto read = [shape = toShape(sizes)](TensorView base) { return expand(base, shape); };
  const Geometry geometry{sizes, strides, x.geometry().offset};
  return product(sizes) == x.elements() && x.elements() > 0 ? reshaped(x, geometry, read)
                                                            : viewOf(x, geometry, {read});
}

Tensor detachedView(const Tensor& x) {
  Tensor view = viewOf(x, x.geometry(), {detach});
  view.state().detached = true;
  return view;
}

Tensor slicedView(const Tensor& x, int axis, int64_t start, int64_t end, int64_t step) {
  require(axis < x.rank() && step > 0, "a slice needs an axis and a positive step");
  const int64_t extent = x.sizes()[axis];
  start = std::clamp<int64_t>(start < 0 ? start + extent : start, 0, extent);
  end = std::clamp(end < 0 ? end + extent : end, start, extent);
  const int64_t length = end == start ? 0 : (end - start - 1) / step + 1;

  Geometry geometry = x.geometry();
  geometry.offset += start * geometry.strides[axis];
  geometry.sizes[axis] = length;
  require(!__builtin_mul_overflow(x.strides()[axis], step, &geometry.strides[axis]),
          "the step is too large");
  if (length <= 1) step = 1;
  return viewOf(x, geometry,
                {[=](TensorView base) { return narrow(base, axis, start, length, step); },
                 [=](TensorView base, TensorView value) {
                   return replaceSlice(base, axis, start, step, value);
                 }});
}

Tensor selectedView(const Tensor& x, int axis, int64_t index) {
  require(axis < x.rank() && index >= -x.sizes()[axis] && index < x.sizes()[axis],
          "the index is out of range");
  if (index < 0) index += x.sizes()[axis];
  return squeezedView(slicedView(x, axis, index, index + 1), {axis});
}

}  // namespace braze::aten
