#include "csrc/ops/products.h"

#include "csrc/base/check.h"
#include "csrc/ir/primitives.h"
#include "csrc/ops/elementwise.h"
#include "csrc/ops/views.h"

namespace braze {
namespace {

/// Tensor cores take half types, so the rounding of a factor is never dropped.
TensorView rounded(TensorView x) {
  return isHalf(x.dtype()) ? prim::elementwise(ElementOp::Cast, {x}, x.dtype()) : x;
}

TensorView sumAlongLast(TensorView a, TensorView b) {
  const TensorView terms = prim::elementwise(ElementOp::Mul, {a, b}, computeType(a.dtype()));
  return prim::reduce(Combiner::Sum, {terms}, {terms.rank() - 1})[0];
}

/// The leading axes of `a` as one, so that all its rows share the tiles of the other factor.
TensorView asMatrix(TensorView a) {
  Expr rows = 1;
  for (int axis = 0; axis + 1 < a.rank(); ++axis) rows = rows * a.size(axis);
  return reshape(a, {rows, a.size(-1)});
}

}  // namespace

TensorView wideMatmul(TensorView a, TensorView b) {
  check(a.dtype() == b.dtype(), "a product of {} and {} is not defined", nameOf(a.dtype()),
        nameOf(b.dtype()));
  check(a.dtype() != DataType::Bool && !isFloat8(a.dtype()), "the product is not defined for {}",
        nameOf(a.dtype()));
  check(a.rank() > 0 && b.rank() > 0, "the factors of a product need at least one axis");
  const Expr depth = b.size(b.rank() > 1 ? -2 : -1);
  check(!depth.isConstant() || !a.size(-1).isConstant() || depth == a.size(-1),
        "rows of {} elements cannot multiply columns of {}", toString(a.size(-1)), toString(depth));

  if (a.rank() > 2 && b.rank() == 2) {
    Shape shape = a.shape();
    shape.back() = b.size(-1);
    return reshape(wideMatmul(asMatrix(a), b), shape);
  }
  a = rounded(a);
  b = rounded(b);
  if (b.rank() == 1) return sumAlongLast(a, b);
  b = transpose(b, -1, -2);
  if (a.rank() == 1) return sumAlongLast(a, b);
  return sumAlongLast(unsqueeze(a, {a.rank() - 1}), unsqueeze(b, {b.rank() - 2}));
}

TensorView matmul(TensorView a, TensorView b) { return roundTo(wideMatmul(a, b), a.dtype()); }

TensorView linear(TensorView x, TensorView weight, TensorView bias) {
  check(weight.rank() == 2, "the weight of a linear layer is a matrix");
  const TensorView product = wideMatmul(x, transpose(weight, 0, 1));
  return roundTo(bias.defined() ? product + widen(bias) : product, x.dtype());
}

}  // namespace braze
