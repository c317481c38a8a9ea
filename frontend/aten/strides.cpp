#include "frontend/aten/strides.h"

#include <ATen/ExpandUtils.h>
#include <ATen/TensorUtils.h>
#include <c10/core/Contiguity.h>

#include <algorithm>
#include <utility>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"

namespace braze::aten {
namespace {

/// The stride of `operand` along an axis of the result; 0 where it is broadcast.
int64_t strideAlong(const Geometry& operand, const Sizes& sizes, int axis) {
  const int own = axis - (count(sizes) - count(operand.sizes));
  return own < 0 || operand.sizes[own] != sizes[axis] ? 0 : operand.strides[own];
}

/// Positive if axis `a` belongs outside axis `b`, and 0 if no operand tells. The first operand that
/// varies along both decides.
int compareAxes(const std::vector<Geometry>& operands, const Sizes& sizes, int a, int b) {
  for (const Geometry& operand : operands) {
    const int64_t first = strideAlong(operand, sizes, a);
    const int64_t second = strideAlong(operand, sizes, b);
    if (first == 0 || second == 0) continue;
    if (first != second) return first > second ? 1 : -1;
    if (sizes[a] > sizes[b]) return 1;
  }
  return 0;
}

/// The comparison is no ordering, so only the insertion sort that eager uses gives eager's result.
std::vector<int> innermostFirst(const std::vector<Geometry>& operands, const Sizes& sizes) {
  std::vector<int> order = positions(sizes);
  std::reverse(order.begin(), order.end());
  for (int next = 1; next < count(order); ++next) {
    for (int moving = next, other = next - 1; other >= 0; --other) {
      const int comparison = compareAxes(operands, sizes, order[other], order[moving]);
      if (comparison < 0) break;
      if (comparison > 0) std::swap(order[other], order[std::exchange(moving, other)]);
    }
  }
  return order;
}

/// The layout of operands that all have the same one.
std::optional<Sizes> sharedStrides(const Sizes& sizes, const std::vector<Geometry>& operands) {
  if (!allOf(operands, [&](const Geometry& each) { return each.sizes == sizes; })) return {};
  for (const Format format : {Format::Contiguous, Format::ChannelsLast}) {
    if (allOf(operands, [&](const Geometry& each) { return isContiguous(each, format); })) {
      return stridesIn(format, sizes);
    }
  }
  const Sizes& strides = operands[0].strides;
  const auto agrees = [&](const Geometry& each) { return each.strides == strides; };
  return isDense(operands[0]) && allOf(operands, agrees) ? std::optional(strides) : std::nullopt;
}

int64_t lastOffset(const Geometry& geometry) {
  int64_t last = geometry.offset;
  for (const int axis : positions(geometry.sizes)) {
    last += (geometry.sizes[axis] - 1) * geometry.strides[axis];
  }
  return last;
}

}  // namespace

Sizes stridesIn(Format format, const Sizes& sizes) {
  if (format == Format::ChannelsLast && sizes.size() == 4) {
    return c10::get_channels_last_strides_2d(sizes);
  }
  if (format == Format::ChannelsLast3d && sizes.size() == 5) {
    return c10::get_channels_last_strides_3d(sizes);
  }
  require(format == Format::Contiguous, "the memory format does not suit the tensor");
  Sizes strides(sizes.size(), 1);
  for (int axis = count(sizes) - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * std::max<int64_t>(sizes[axis], 1);
  }
  return strides;
}

Sizes stridesLike(const Geometry& model, Format format) {
  if (format != Format::Preserve) return stridesIn(format, model.sizes);
  return isDense(model) ? model.strides : at::infer_dense_strides(model.sizes, model.strides);
}

Sizes pointwiseStrides(const Sizes& sizes, const std::vector<Geometry>& operands) {
  if (std::optional<Sizes> shared = sharedStrides(sizes, operands)) return std::move(*shared);
  const std::vector<int> order = innermostFirst(operands, sizes);
  if (std::is_sorted(order.rbegin(), order.rend())) return stridesIn(Format::Contiguous, sizes);
  Sizes strides(sizes.size());
  int64_t stride = 1;
  for (const int axis : order) strides[axis] = std::exchange(stride, stride * sizes[axis]);
  return strides;
}

std::optional<Sizes> viewStrides(const Geometry& base, const Sizes& sizes) {
  return at::detail::computeStride(base.sizes, base.strides, c10::IntArrayRef(sizes));
}

Format suggestedFormat(const Geometry& geometry) {
  const c10::IntArrayRef sizes = geometry.sizes;
  const c10::IntArrayRef strides = geometry.strides;
  if (c10::is_channels_last_strides_2d(sizes, strides)) return Format::ChannelsLast;
  if (c10::is_channels_last_strides_3d(sizes, strides)) return Format::ChannelsLast3d;
  return Format::Contiguous;
}

bool isContiguous(const Geometry& geometry, Format format) {
  const c10::IntArrayRef sizes = geometry.sizes;
  const c10::IntArrayRef strides = geometry.strides;
  switch (format) {
    case Format::ChannelsLast: return c10::_compute_channels_last_contiguous_2d(sizes, strides);
    case Format::ChannelsLast3d: return c10::_compute_channels_last_contiguous_3d(sizes, strides);
    default: return c10::_compute_contiguous(sizes, strides, product(geometry.sizes));
  }
}

bool isDense(const Geometry& geometry) {
  return isContiguous(geometry) ||
         (!mayOverlapItself(geometry) &&
          lastOffset(geometry) - geometry.offset + 1 == product(geometry.sizes));
}

bool mayOverlapItself(const Geometry& geometry) {
  if (contains(geometry.sizes, 0)) return false;
  std::vector<int> order = positions(geometry.sizes);
  std::ranges::sort(order, {}, [&](int axis) { return geometry.strides[axis]; });
  int64_t reach = 0;
  for (const int axis : order) {
    if (geometry.sizes[axis] > 1 && geometry.strides[axis] <= reach) return true;
    reach += (geometry.sizes[axis] - 1) * geometry.strides[axis];
  }
  return false;
}

bool mayOverlap(const Geometry& a, const Geometry& b) {
  if (contains(a.sizes, 0) || contains(b.sizes, 0)) return false;
  if (a.offset > lastOffset(b) || b.offset > lastOffset(a)) return false;
  if (a.sizes != b.sizes || a.strides != b.strides) return true;
  // Two chunks of one tensor are the two halves of a view with one more axis.
  Geometry both = a;
  both.sizes.push_back(2);
  both.strides.push_back(std::abs(a.offset - b.offset));
  return mayOverlapItself(both);
}

}  // namespace braze::aten
