#include "csrc/ir/primitives.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"

namespace braze::prim {
namespace {

std::vector<IterDomain> axesOf(const Shape& shape) {
  return mapped(shape, [](const Expr& extent) { return IterDomain{extent}; });
}

TensorView build(Op op, DataType dtype, std::vector<IterDomain> axes,
                 const std::vector<TensorView>& operands) {
  check(!operands.empty(), "the operation needs a tensor");
  for (const TensorView& operand : operands) {
    check(operand.defined(), "an operand is undefined");
    check(&operand.fusion() == &operands[0].fusion(), "the operands are of different Fusions");
  }
  return checked(operands[0].fusion(), {std::move(op), dtype, std::move(axes),
                                        mapped(operands, std::mem_fn(&TensorView::id))});
}

std::vector<IterDomain> withExtent(TensorView x, int axis, const Expr& extent) {
  Shape shape = x.shape();
  shape[axis] = extent;
  return axesOf(shape);
}

TensorView withLeadingAxes(TensorView x, int rank) {
  if (x.rank() == 0 || x.rank() == rank) return x;
  std::vector<int> source(rank, -1);
  std::iota(source.end() - x.rank(), source.end(), 0);
  Shape shape(rank - x.rank(), 1);
  append(shape, x.shape());
  return broadcast(x, std::move(source), shape);
}

}  // namespace

TensorView constant(Fusion& fusion, Number value, DataType dtype) {
  const auto inCategory = [&](auto number) -> Number {
    if (dtype == DataType::Bool) return number != 0;
    if (isFloating(dtype)) return static_cast<double>(number);
    return static_cast<int64_t>(number);
  };
  return checked(fusion, {op::Constant{std::visit(inCategory, value)}, dtype});
}

TensorView size(Fusion& fusion, const Expr& value) {
  return checked(fusion, {op::Size{value}, DataType::Int64});
}

TensorView iota(Fusion& fusion, const Expr& extent) {
  return checked(fusion, {op::Iota{}, DataType::Int64, {{extent}}});
}

TensorView random(Fusion& fusion, const Shape& shape) {
  return checked(fusion, {op::Random{fusion.randomStreams()}, DataType::Float32, axesOf(shape)});
}

TensorView elementwise(ElementOp op, std::vector<TensorView> operands, DataType dtype) {
  int rank = 0;
  for (const TensorView& operand : operands) rank = std::max(rank, operand.rank());
  for (TensorView& operand : operands) operand = withLeadingAxes(operand, rank);
  return build(op::Elementwise{op}, dtype, {}, operands);
}

TensorView broadcast(TensorView x, std::vector<int> source, const Shape& shape) {
  return build(op::Broadcast{std::move(source)}, x.dtype(), axesOf(shape), {x});
}

TensorView permute(TensorView x, std::vector<int> source) {
  return build(op::Permute{std::move(source)}, x.dtype(), {}, {x});
}

TensorView reshape(TensorView x, const Shape& shape) {
  return build(op::Reshape{}, x.dtype(), axesOf(shape), {x});
}

TensorView slice(TensorView x, int axis, const Expr& start, const Expr& extent, int64_t step) {
  axis = wrapAxis(axis, x.rank());
  return build(op::Slice{axis, start, step}, x.dtype(), withExtent(x, axis, extent), {x});
}

TensorView pad(TensorView x, int axis, const Expr& before, const Expr& after, TensorView fill) {
  axis = wrapAxis(axis, x.rank());
  return build(op::Pad{axis, before}, x.dtype(), withExtent(x, axis, before + x.size(axis) + after),
               {x, fill});
}

TensorView concat(const std::vector<TensorView>& pieces, int axis) {
  check(!pieces.empty(), "there is nothing to concatenate");
  return build(op::Concat{wrapAxis(axis, pieces[0].rank())}, pieces[0].dtype(), {}, pieces);
}

TensorView gather(TensorView x, int axis, TensorView index) {
  return build(op::Gather{wrapAxis(axis, x.rank())}, x.dtype(), {}, {x, index});
}

std::vector<TensorView> reduce(Combiner combiner, const std::vector<TensorView>& operands,
                               const std::vector<int>& axes) {
  check(!operands.empty(), "there is nothing to reduce");
  const DataType dtype = operands[0].dtype();
  std::vector<IterDomain> logical = axesOf(operands[0].shape());
  for (const int axis : axes) {
    IterType& type = logical[wrapAxis(axis, count(logical))].type;
    check(type != IterType::Reduction, "axis {} is reduced twice", axis);
    type = IterType::Reduction;
  }
  std::vector<TensorView> results = {
      build(op::Reduce{combiner}, resultType(combiner, 0, dtype), std::move(logical), operands)};
  for (int i = 1; i < infoOf(combiner).results; ++i) {
    results.push_back(build(op::Component{i}, resultType(combiner, i, dtype), {}, {results[0]}));
  }
  return results;
}

TensorView scan(Combiner combiner, TensorView x, int axis, DataType dtype) {
  return build(op::Scan{combiner, wrapAxis(axis, x.rank())}, dtype, {}, {x});
}

}  // namespace braze::prim
