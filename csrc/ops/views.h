// Operations that move elements and compute nothing. A negative axis counts from the end.
#pragma once

#include <vector>

#include "csrc/ops/promotion.h"

namespace braze {

using Axes = std::vector<int>;

/// `axes` in [0, `rank`) and ascending. Throws Error if one is out of range or repeated.
[[nodiscard]] Axes sortedAxes(const Axes& axes, int rank);
/// The axes from `first` up to, and without, `end`.
[[nodiscard]] Axes axisRange(int first, int end);

/// Adds axes of extent 1, at these positions of the result.
TensorView unsqueeze(TensorView x, const Axes& axes);
/// Removes axes of extent 1.
TensorView squeeze(TensorView x, const Axes& axes);
/// Adds leading axes, and stretches those of extent 1.
TensorView expand(TensorView x, const Shape& shape);
/// The vector `x` along `axis` of a tensor of `rank` whose other extents are 1.
TensorView alongAxis(TensorView x, int axis, int rank);
TensorView reshape(TensorView x, const Shape& shape);
TensorView permute(TensorView x, const Axes& order);
TensorView transpose(TensorView x, int a, int b);

/// `length` elements from `start` on, `step` apart.
TensorView narrow(TensorView x, int axis, const Expr& start, const Expr& length, int64_t step = 1);
TensorView select(TensorView x, int axis, const Expr& index);
TensorView flip(TensorView x, int axis);
/// `shift` is in [0, extent].
TensorView roll(TensorView x, int axis, const Expr& shift);
/// `times` has an entry for each axis.
TensorView repeat(TensorView x, const Shape& times);
TensorView pad(TensorView x, int axis, const Expr& before, const Expr& after,
               const Operand& fill = 0);
/// The inverse of `narrow`: an axis of `extent` that holds `x` where the slice was, and `fill` in
/// the other places. The step is positive.
TensorView spread(TensorView x, int axis, const Expr& start, int64_t step, const Expr& extent,
                  const Operand& fill = 0);
/// `x` with `part` in place of the slice that starts at `start`. The step is positive.
TensorView replaceSlice(TensorView x, int axis, const Expr& start, int64_t step, TensorView part);
/// Promotes the pieces.
TensorView cat(const std::vector<TensorView>& pieces, int axis);
TensorView stack(const std::vector<TensorView>& pieces, int axis);

/// An index that is out of range is an error at run time.
TensorView gather(TensorView x, int axis, TensorView index);
/// The axes of `index`, which has any rank, take the place of `axis`.
TensorView indexSelect(TensorView x, int axis, TensorView index);

/// `x`, with the error of a bad index at run time unless `holds` everywhere.
TensorView asserted(TensorView x, TensorView holds);

TensorView full(Fusion& fusion, const Shape& shape, const Operand& value, DataType dtype);
/// Each element's position along `axis`, in int64, with extent 1 in the other axes.
TensorView positionsAlong(TensorView x, int axis);

}  // namespace braze
