// Eager's views, and their concatenation. Axes are in range and not negative; a bad size or
// position throws.
#pragma once

#include <optional>

#include "csrc/ops/views.h"
#include "frontend/aten/value.h"

namespace braze::aten {

/// Nothing if the elements would have to be copied. One size may be -1.
[[nodiscard]] std::optional<Tensor> reshapedView(const Tensor& x, Sizes sizes);
[[nodiscard]] Tensor squeezedView(const Tensor& x, const Axes& axes);
[[nodiscard]] Tensor unsqueezedView(const Tensor& x, int axis);
[[nodiscard]] Tensor permutedView(const Tensor& x, const Axes& order);
/// A size of -1 keeps the axis as it is.
[[nodiscard]] Tensor expandedView(const Tensor& x, Sizes sizes);
[[nodiscard]] Tensor detachedView(const Tensor& x);

/// As Python's `x[start:end:step]`.
[[nodiscard]] Tensor slicedView(const Tensor& x, int axis, int64_t start, int64_t end,
                                int64_t step = 1);
[[nodiscard]] Tensor selectedView(const Tensor& x, int axis, int64_t index);

/// As torch.cat of one tensor or more.
[[nodiscard]] Tensor concatenated(const std::vector<Tensor>& tensors, int64_t dim);

/// `sizes` with a -1 replaced so that they hold `elements`.
[[nodiscard]] Sizes inferSizes(Sizes sizes, int64_t elements);

}  // namespace braze::aten
