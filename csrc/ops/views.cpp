#include "csrc/ops/views.h"

#include <algorithm>
#include <numeric>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "csrc/ir/expr_bounds.h"
#include "csrc/ir/primitives.h"
#include "csrc/ops/elementwise.h"

namespace braze {

Axes sortedAxes(const Axes& axes, int rank) {
  Axes sorted = mapped(axes, [&](int axis) { return wrapAxis(axis, rank); });
  std::sort(sorted.begin(), sorted.end());
  check(std::adjacent_find(sorted.begin(), sorted.end()) == sorted.end(), "an axis is named twice");
  return sorted;
}

Axes axisRange(int first, int end) {
  Axes axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

TensorView unsqueeze(TensorView x, const Axes& axes) {
  if (axes.empty()) return x;
  Axes source = axisRange(0, x.rank());
  Shape shape = x.shape();
  for (const int axis : sortedAxes(axes, x.rank() + count(axes))) {
    source.insert(source.begin() + axis, -1);
    shape.insert(shape.begin() + axis, 1);
  }
  return prim::broadcast(x, std::move(source), shape);
}

TensorView squeeze(TensorView x, const Axes& axes) {
  const Axes removed = sortedAxes(axes, x.rank());
  Shape shape = x.shape();
  for (auto axis = removed.rbegin(); axis != removed.rend(); ++axis) {
    shape.erase(shape.begin() + *axis);
  }
  return reshape(x, shape);
}

TensorView expand(TensorView x, const Shape& shape) {
  if (x.shape() == shape) return x;
  check(count(shape) >= x.rank(), "an expansion cannot drop an axis");
  Axes source(shape.size() - x.rank(), -1);
  append(source, axisRange(0, x.rank()));
  return prim::broadcast(x, std::move(source), shape);
}

TensorView alongAxis(TensorView x, int axis, int rank) {
  check(x.rank() == 1, "expected a vector, not a tensor of rank {}", x.rank());
  Axes others = axisRange(0, rank);
  std::erase(others, wrapAxis(axis, rank));
  return unsqueeze(x, others);
}

TensorView reshape(TensorView x, const Shape& shape) {
  return x.shape() == shape ? x : prim::reshape(x, shape);
}

TensorView permute(TensorView x, const Axes& order) {
  if (order == axisRange(0, x.rank())) return x;
  return prim::permute(x, mapped(order, [&](int axis) { return wrapAxis(axis, x.rank()); }));
}

TensorView transpose(TensorView x, int a, int b) {
  Axes order = axisRange(0, x.rank());
  std::swap(order[wrapAxis(a, x.rank())], order[wrapAxis(b, x.rank())]);
  return permute(x, order);
}

TensorView narrow(TensorView x, int axis, const Expr& start, const Expr& length, int64_t step) {
  if (start == 0 && step == 1 && length == x.size(axis)) return x;
  return prim::slice(x, axis, start, length, step);
}

TensorView select(TensorView x, int axis, const Expr& index) {
  return squeeze(narrow(x, axis, index, 1), {axis});
}

TensorView flip(TensorView x, int axis) {
  const Expr extent = x.size(axis);
  return extent == 0 || extent == 1 ? x : narrow(x, axis, extent - 1, extent, -1);
}

TensorView roll(TensorView x, int axis, const Expr& shift) {
  const Expr rest = x.size(axis) - shift;
  if (shift == 0 || rest == 0) return x;
  return prim::concat({narrow(x, axis, rest, shift), narrow(x, axis, 0, rest)}, axis);
}

TensorView repeat(TensorView x, const Shape& times) {
  check(count(times) == x.rank(), "a repetition needs a count for each axis");
  Axes source;
  Shape tiled;
  Shape merged;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (times[axis] != 1) {
      source.push_back(-1);
      tiled.push_back(times[axis]);
    }
    source.push_back(axis);
    tiled.push_back(x.size(axis));
    merged.push_back(times[axis] * x.size(axis));
  }
  return reshape(prim::broadcast(x, std::move(source), tiled), merged);
}

TensorView pad(TensorView x, int axis, const Expr& before, const Expr& after, const Operand& fill) {
  if (before == 0 && after == 0) return x;
  return prim::pad(x, axis, before, after, fill.as(x.fusion(), x.dtype()));
}

TensorView spread(TensorView x, int axis, const Expr& start, int64_t step, const Expr& extent,
                  const Operand& fill) {
  axis = wrapAxis(axis, x.rank());
  const Expr length = x.size(axis);
  if (step == 1 || length == 0 || length == 1)
    return pad(x, axis, start, extent - start - length, fill);
  // Slices that interleave then differ only along a new short axis.
  const int64_t phase = start.isConstant() ? start.value() % step : 0;
  const Expr first = start - phase;
  Shape shape = x.shape();
  shape[axis] = length * step;
  x = reshape(pad(unsqueeze(x, {axis + 1}), axis + 1, phase, step - 1 - phase, fill), shape);
  if (!provablyNonNegative(extent - first - shape[axis]))
    x = narrow(x, axis, 0, (length - 1) * step + phase + 1);
  return pad(x, axis, first, extent - first - x.size(axis), fill);
}

TensorView replaceSlice(TensorView x, int axis, const Expr& start, int64_t step, TensorView part) {
  const Expr extent = x.size(axis);
  const Expr length = part.size(axis);
  if (length == extent) return part;
  if (length == 0) return x;
  if (step > 1 && length != 1) {
    const TensorView marks =
        alongAxis(full(x.fusion(), {length}, true, DataType::Bool), axis, x.rank());
    return where(spread(marks, axis, start, step, extent, false),
                 spread(part, axis, start, step, extent), x);
  }
  std::vector<TensorView> pieces = {narrow(x, axis, 0, start), part,
                                    narrow(x, axis, start + length, extent - start - length)};
  std::erase_if(pieces, [&](TensorView piece) { return piece.size(axis) == 0; });
  return prim::concat(pieces, axis);
}

TensorView cat(const std::vector<TensorView>& pieces, int axis) {
  const DataType dtype = commonType(std::vector<Operand>(pieces.begin(), pieces.end()));
  return prim::concat(mapped(pieces, [&](TensorView piece) { return cast(piece, dtype); }), axis);
}

TensorView stack(const std::vector<TensorView>& pieces, int axis) {
  return cat(mapped(pieces, [&](TensorView piece) { return unsqueeze(piece, {axis}); }), axis);
}

TensorView gather(TensorView x, int axis, TensorView index) { return prim::gather(x, axis, index); }

TensorView indexSelect(TensorView x, int axis, TensorView index) {
  axis = wrapAxis(axis, x.rank());
  if (index.rank() == 0) return squeeze(indexSelect(x, axis, unsqueeze(index, {0})), {axis});
  const int end = axis + index.rank();
  const TensorView source = unsqueeze(x, axisRange(axis + 1, end));
  Shape shape = source.shape();
  Axes from(shape.size(), -1);
  for (int i = axis; i < end; ++i) {
    from[i] = i - axis;
    shape[i] = index.size(i - axis);
  }
  return prim::gather(source, axis, prim::broadcast(index, std::move(from), shape));
}

TensorView asserted(TensorView x, TensorView holds) {
  return squeeze(gather(unsqueeze(x, {0}), 0, unsqueeze(cast(~holds, DataType::Int32), {0})), {0});
}

TensorView full(Fusion& fusion, const Shape& shape, const Operand& value, DataType dtype) {
  return expand(value.as(fusion, dtype), shape);
}

TensorView positionsAlong(TensorView x, int axis) {
  return alongAxis(prim::iota(x.fusion(), x.size(axis)), axis, x.rank());
}

}  // namespace braze
