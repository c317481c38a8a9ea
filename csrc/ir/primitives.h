// One builder for each kind of node. They infer shapes and throw Error on what does not fit, and
// do no promotion: csrc/ops/ builds the operations that users call on top of them.
#pragma once

#include <cstdint>
#include <vector>

#include "csrc/ir/fusion.h"

namespace braze::prim {

TensorView constant(Fusion& fusion, Number value, DataType dtype);
TensorView size(Fusion& fusion, const Expr& value);
TensorView iota(Fusion& fusion, const Expr& extent);
/// Draws from a stream that the Fusion has not used yet.
TensorView random(Fusion& fusion, const Shape& shape);

/// Broadcasts the operands against each other as PyTorch does. Apart from Cast, Round and Where's
/// condition they have one compute type, which is also the result's unless that is bool.
TensorView elementwise(ElementOp op, std::vector<TensorView> operands, DataType dtype);

/// `source[i]`, ascending, is the axis of `x` that becomes axis i, or -1 for a new axis.
TensorView broadcast(TensorView x, std::vector<int> source, const Shape& shape);
TensorView permute(TensorView x, std::vector<int> source);
TensorView reshape(TensorView x, const Shape& shape);
TensorView slice(TensorView x, int axis, const Expr& start, const Expr& extent, int64_t step = 1);
/// `before` and `after` are not negative; `fill` has rank 0.
TensorView pad(TensorView x, int axis, const Expr& before, const Expr& after, TensorView fill);
TensorView concat(const std::vector<TensorView>& pieces, int axis);
TensorView gather(TensorView x, int axis, TensorView index);

/// All the results of the combiner, without `axes`. The operands have one shape.
std::vector<TensorView> reduce(Combiner combiner, const std::vector<TensorView>& operands,
                               const std::vector<int>& axes);
TensorView scan(Combiner combiner, TensorView x, int axis, DataType dtype);

/// Appends `node`, whose operands are tensors of `fusion`, after the checks of its builder. Of the
/// node's extents, only those that do not follow from its operands are read.
TensorView checked(Fusion& fusion, Node node);

}  // namespace braze::prim
