// Operators that move elements into a fresh tensor.
#include <c10/core/GradMode.h>

#include <algorithm>
#include <limits>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "csrc/ir/primitives.h"
#include "frontend/aten/table.h"
#include "frontend/aten/views.h"

namespace braze::aten {
namespace {

std::vector<Tensor> tensorsOf(const Argument& list) {
  require(!list.elements().empty(), "there is nothing to concatenate");
  return mapped(list.elements(), [](const Argument& each) { return each.tensor(); });
}

Results stacked(Call& call) {
  const std::vector<Tensor> tensors = tensorsOf(call[0]);
  const int axis = call["dim"].axis(tensors[0].rank() + 1);
  const bool isLast = axis == tensors[0].rank();
  const auto pieces = mapped(tensors, [&](const Tensor& tensor) {
    require(tensor.sizes() == tensors[0].sizes(), "stacked tensors differ in shape");
    return isLast ? unsqueezedView(tensor, axis) : tensor;
  });
  // Eager joins the tensors as they are and then splits the axis, which decides the strides.
  const Tensor joined = concatenated(pieces, axis);
  const auto values =
      mapped(tensors, [&](const Tensor& x) { return cast(x.value(), joined.dtype()); });
  const TensorView result = stack(values, axis);
  return allocate(result, viewStrides(joined.geometry(), result.node().sizes()).value_or(Sizes()));
}

/// Pads one axis of `x`; an amount may be negative.
using Padder = std::function<TensorView(TensorView x, int axis, int64_t before, int64_t after)>;

TensorView padded(const Tensor& x, const Sizes& amounts, const Padder& padder) {
  require(amounts.size() % 2 == 0 && count(amounts) <= 2 * x.rank(), "the padding does not fit");
  TensorView result = x.value();
  for (size_t i = 0; i < amounts.size(); i += 2) {
    result = padder(result, x.rank() - 1 - static_cast<int>(i / 2), amounts[i], amounts[i + 1]);
  }
  return result;
}

/// Takes off what negative amounts ask for.
TensorView cropped(TensorView x, int axis, int64_t before, int64_t after) {
  const int64_t start = std::max<int64_t>(-before, 0);
  return narrow(x, axis, start, x.size(axis) - start + std::min<int64_t>(after, 0));
}

Results paddedWithConstant(Call& call) {
  const Tensor& x = call[0].tensor();
  const Sizes amounts = call[1].integers();
  const Operand fill = call["value"].given() ? call["value"].fitting(x.dtype()) : Operand(0);
  const TensorView result = padded(x, amounts, [&](TensorView y, int axis, int64_t a, int64_t b) {
    return pad(cropped(y, axis, a, b), axis, std::max<int64_t>(a, 0), std::max<int64_t>(b, 0),
               fill);
  });
  if (anyOf(amounts, [](int64_t amount) { return amount > 0; })) {
    return fresh(result, suggestedFormat(x.geometry()));
  }
  return allocate(result, stridesLike({result.node().sizes(), x.strides()}));
}

/// `length` elements of the margin at the start of an axis, or at its end.
using Margin = TensorView (*)(TensorView x, int axis, int64_t length, bool atEnd);

TensorView reflected(TensorView x, int axis, int64_t length, bool atEnd) {
  return narrow(x, axis, atEnd ? x.size(axis) - 2 : Expr(length), length, -1);
}

TensorView replicated(TensorView x, int axis, int64_t length, bool atEnd) {
  Shape shape = x.shape();
  shape[axis] = length;
  return expand(narrow(x, axis, atEnd ? x.size(axis) - 1 : Expr(0), 1), shape);
}

TensorView wrapped(TensorView x, int axis, int64_t length, bool atEnd) {
  return narrow(x, axis, atEnd ? Expr(0) : x.size(axis) - length, length);
}

Results paddedWithMargins(Call& call, Margin margin) {
  const Tensor& x = call[0].tensor();
  const Sizes amounts = call[1].integers();
  const int axes = count(amounts) / 2;
  require(axes >= 1 && axes <= 3 && (x.rank() == axes + 1 || x.rank() == axes + 2) &&
              !contains(std::span(x.sizes()).last(axes + 1), 0) && call["value"].real() == 0,
          "the padding does not fit");
  require(margin == wrapped || (call[0].value().dtype() != DataType::Bool),
          "the operator is not defined for bool");
  const TensorView result = padded(x, amounts, [&](TensorView y, int axis, int64_t a, int64_t b) {
    const TensorView middle = cropped(y, axis, a, b);
    if (margin == wrapped) y = middle;
    std::vector<TensorView> pieces = {middle};
    if (a > 0) pieces.insert(pieces.begin(), margin(y, axis, a, false));
    if (b > 0) pieces.push_back(margin(y, axis, b, true));
    const TensorView joined = cat(pieces, axis);
    require(joined.size(axis) != 0, "the padding leaves nothing");
    return joined;
  });
  const bool keepsFormat = !call.onCuda() && margin != wrapped && axes > 1 && x.rank() == axes + 2;
  return fresh(result, keepsFormat ? suggestedFormat(x.geometry()) : Format::Contiguous);
}

Results paddedByMode(Call& call) {
  const std::string mode = call["mode"].text();
  if (mode == "constant") return paddedWithConstant(call);
  if (mode == "reflect") return paddedWithMargins(call, reflected);
  if (mode == "replicate") return paddedWithMargins(call, replicated);
  require(mode == "circular", "the padding mode is unknown");
  return paddedWithMargins(call, wrapped);
}

Results flipped(Call& call) {
  const Tensor& x = call[0].tensor();
  TensorView result = call[0].value();
  for (const int axis : sortedAxes(call[1].axes(x.rank()), std::max(x.rank(), 1))) {
    if (x.rank() > 0) result = flip(result, axis);
  }
  return freshLike(result, x);
}

Results rolled(Call& call) {
  const Tensor& x = call[0].tensor();
  const Sizes shifts = call["shifts"].integers();
  const Sizes dims = call["dims"].integers();
  require(!shifts.empty() && shifts.size() == std::max<size_t>(dims.size(), 1),
          "the shifts and the axes do not pair up");
  if (x.elements() == 0) return freshLike(x.value(), x);
  TensorView result = dims.empty() ? reshape(call[0].value(), {x.elements()}) : call[0].value();
  for (const int i : positions(shifts)) {
    const int axis = dims.empty() ? 0 : wrapAxis(dims[i], x.rank());
    const int64_t extent = result.size(axis).value();
    result = roll(result, axis, (shifts[i] % extent + extent) % extent);
  }
  const bool keepsFormat = !call.onCuda() && !dims.empty();
  return fresh(reshape(result, toShape(x.sizes())),
               keepsFormat ? suggestedFormat(x.geometry()) : Format::Contiguous);
}

Tensor repeated(const Tensor& x, const Sizes& times) {
  require(count(times) >= x.rank(), "a repetition needs a count for each axis");
  return fresh(repeat(unsqueeze(x.value(), axisRange(0, count(times) - x.rank())), toShape(times)));
}

Results interleaved(Call& call) {
  const Tensor& x = call[0].tensor();
  const TensorView source = call["dim"].given() ? x.value() : reshape(x.value(), {x.elements()});
  const int axis = wrapAxis(call["dim"].integer(), source.rank());
  const int64_t times = call["repeats"].integer();
  Shape shape = source.shape();
  shape.insert(shape.begin() + axis + 1, times);
  const TensorView copies = expand(unsqueeze(source, {axis + 1}), shape);
  shape = source.shape();
  shape[axis] = shape[axis] * times;
  require(shape[axis] == call["output_size"].integer(shape[axis].value()), "the size is wrong");
  return fresh(reshape(copies, shape));
}

TensorView indicesOf(const Argument& argument) {
  const TensorView index = argument.value();
  require(index.dtype() == DataType::Int64 || index.dtype() == DataType::Int32,
          "indices must be int32 or int64");
  return index;
}

TensorView withAnAxis(TensorView x) { return x.rank() == 0 ? unsqueeze(x, {0}) : x; }

Results gathered(Call& call) {
  require(!call["sparse_grad"].flag(), "its gradient is sparse");
  const TensorView x = withAnAxis(call[0].value());
  const int axis = call["dim"].axis(x.rank());
  const Shape shape = call["index"].value().shape();
  if (contains(shape, Expr(0))) return fresh(reshape(narrow(x, 0, 0, 0), shape));
  const TensorView index = withAnAxis(indicesOf(call["index"]));
  for (int other = 0; other < x.rank(); ++other) {
    require(other == axis || index.size(other).value() <= x.size(other).value(),
            "the index is larger than its source");
  }
  return fresh(reshape(gather(x, axis, index), shape));
}

Results indexSelected(Call& call) {
  const TensorView x = call[0].value();
  const TensorView index = withAnAxis(indicesOf(call["index"]));
  require(index.rank() == 1, "the index must be a vector");
  const TensorView result = indexSelect(withAnAxis(x), call["dim"].axis(x.rank()), index);
  return fresh(x.rank() == 0 ? reshape(result, {}) : result);
}

Results embedded(Call& call) {
  require(!c10::GradMode::is_enabled() ||
              (!call["sparse"].flag() && !call["scale_grad_by_freq"].flag()),
          "its gradient is sparse or scaled");
  require(call["weight"].tensor().rank() == 2, "the table must be a matrix");
  const TensorView index = indicesOf(call["indices"]);
  const TensorView rows = indexSelect(call["weight"].value(), 0, index);
  if (call["padding_idx"].integer() < 0) return fresh(rows);
  const TensorView isPadding = unsqueeze(eq(index, call["padding_idx"].operand()), {-1});
  return fresh(where(isPadding, detach(rows), rows));
}

/// Eager iterates over the source, which it gives stride 0 along the indices' axes, and the
/// indices.
Sizes indexedStrides(Call& call, const Axes& axes, const Sizes& indexSizes, const Sizes& sizes) {
  const Sizes& own = call[0].tensor().strides();
  Sizes strides(own.begin(), own.begin() + axes.front());
  strides.resize(strides.size() + indexSizes.size());
  append(strides, std::span(own).subspan(axes.back() + 1));
  std::vector<Geometry> operands = {{sizes, strides}};
  for (const Argument& index : pick(call[1].elements(), axes)) {
    Geometry geometry = expandedView(index.tensor(), indexSizes).geometry();
    geometry.sizes.resize(sizes.size() - axes.front(), 1);
    geometry.strides.resize(geometry.sizes.size(), 1);
    operands.push_back(std::move(geometry));
  }
  const auto differs = [&](const Geometry& index) { return index.strides != operands[1].strides; };
  if (call.onCuda() && anyOf(std::span(operands).subspan(1), differs)) {
    operands.resize(2);
    operands[1].strides = stridesIn(Format::Contiguous, operands[1].sizes);
  }
  return pointwiseStrides(sizes, operands);
}

/// `x[:, i, j]`, with tensors of positions for neighbouring axes.
Results indexed(Call& call) {
  const Tensor& x = call[0].tensor();
  const std::vector<Argument> indices = call[1].elements();
  const Axes axes = filtered(positions(indices), [&](int axis) { return indices[axis].given(); });
  require(!axes.empty() && axes == axisRange(axes.front(), axes.back() + 1) &&
              count(indices) <= x.rank(),
          "the indexed axes are not neighbours");
  const TensorView source = call[0].value();
  TensorView flat;
  for (const int axis : axes) {
    const TensorView extent = countAlong(source, {axis});
    const TensorView given = cast(indicesOf(indices[axis]), DataType::Int64);
    const TensorView index = where(given < 0, given + extent, given);
    // A position outside its own axis must be outside the merged one too.
    flat =
        flat.defined() ? where((index < 0) | (index >= extent), -1, flat * extent + index) : index;
  }
  Shape merged = source.shape();
  merged.erase(merged.begin() + axes.front() + 1, merged.begin() + axes.back() + 1);
  merged[axes.front()] = product(pick(x.sizes(), axes));
  const TensorView result = indexSelect(reshape(source, merged), axes.front(), flat);
  return allocate(result, indexedStrides(call, axes, flat.node().sizes(), result.node().sizes()));
}

Results oneHot(Call& call) {
  const TensorView classes = call[0].value();
  const int64_t extent = call["num_classes"].integer();
  require(classes.dtype() == DataType::Int64 && extent > 0,
          "it needs int64 and a number of classes");
  const TensorView all = prim::iota(call.fusion(), extent);
  const TensorView valid = asserted(classes, (classes >= 0) & (classes < countAlong(all, {0})));
  return fresh(cast(eq(unsqueeze(valid, {-1}), all), DataType::Int64));
}

/// Writes `part` to the slice or the position of the fresh tensor `whole` that the call names.
Tensor scattered(Call& call, const Tensor& whole, const Tensor& part) {
  const int axis = call["dim"].axis(whole.rank());
  const Tensor target = call["index"].given()
                            ? selectedView(whole, axis, call["index"].integer())
                            : slicedView(whole, axis, call["start"].integer(),
                                         call["end"].integer(std::numeric_limits<int64_t>::max()),
                                         call["step"].integer());
  require(target.sizes() == part.sizes(), "the part has another shape than its place");
  write(target, cast(part.value(), whole.dtype()));
  return whole;
}

}  // namespace

void addCopies(Table& table) {
  table.add("cat concat concatenate",
            [](Call& c) { return concatenated(tensorsOf(c[0]), c["dim"].integer()); });
  table.add("stack", stacked);
  table.add("constant_pad_nd", paddedWithConstant);
  table.add("pad", paddedByMode);
  table.add("reflection_pad1d reflection_pad2d reflection_pad3d",
            [](Call& c) { return paddedWithMargins(c, reflected); });
  table.add("replication_pad1d replication_pad2d replication_pad3d",
            [](Call& c) { return paddedWithMargins(c, replicated); });
  table.add("flip", flipped);
  table.add("roll", rolled);
  table.add("repeat", [](Call& c) { return repeated(c[0].tensor(), c[1].integers()); });
  table.add("tile", [](Call& c) {
    Sizes times = c[1].integers();
    times.insert(times.begin(), std::max(c[0].tensor().rank() - count(times), 0), 1);
    return repeated(c[0].tensor(), times);
  });
  table.add("repeat_interleave.self_int", interleaved);

  table.add("gather", gathered);
  table.add("index_select", indexSelected);
  table.add("embedding", embedded);
  table.add("one_hot", oneHot);
  table.add("index.Tensor,Tensor_hacked_twin", indexed);

  table.add("slice_scatter select_scatter", [](Call& c) {
    const Tensor& x = c[0].tensor();
    require(isDense(x.geometry()) || mayOverlapItself(x.geometry()), "its result has gaps");
    return scattered(c, freshLike(x.value(), x), c[1].tensor());
  });
  table.add("slice_backward select_backward", [](Call& c) {
    const Tensor& part = c[0].tensor();
    return scattered(c, fresh(full(c.fusion(), toShape(c[1].integers()), 0, part.dtype())), part);
  });
}

}  // namespace braze::aten
