// Matrix products. Whether Braze or cuBLAS computes one is decided once the whole group is known.
#include "frontend/aten/table.h"

namespace braze::aten {
namespace {

/// The first of two factors, which must have `rank` axes each unless that is 0.
TensorView firstFactor(const Call& call, int position, int rank) {
  const TensorView a = call[position].value();
  const TensorView b = call[position + 1].value();
  require(isFloating(a.dtype()) || !call.onCuda(), "eager multiplies no integer matrices on a GPU");
  require(rank == 0 || (a.rank() == rank && b.rank() == rank), "a factor has the wrong rank");
  require(rank != 3 || a.size(0) == b.size(0), "the batches differ in size");
  require(a.node().elements() > 0 && b.node().elements() > 0, "a factor is empty");
  return a;
}

Rule productRule(int rank) {
  return [rank](Call& call) { return fresh(matmul(firstFactor(call, 0, rank), call[1].value())); };
}

Results addProduct(Call& call) {
  require(!call.inPlace(), "the product is added in place");
  const TensorView a = firstFactor(call, 1, 2);
  const TensorView addend = call[0].floating();
  require(addend.dtype() == a.dtype(), "the operands differ in dtype");
  TensorView result = wideMatmul(a, call[2].value());
  const Shape shape = result.shape();
  const auto scaled = [](TensorView x, double factor) { return factor == 1 ? x : x * factor; };
  result = scaled(result, call["alpha"].real());
  const TensorView total = result + scaled(widen(addend), call["beta"].real());
  require(total.shape() == shape, "the addend does not broadcast to the product");
  return fresh(roundTo(call["beta"].real() == 0 ? result : total, a.dtype()));
}

Results linearLayer(Call& call) {
  const TensorView x = firstFactor(call, 0, 0);
  const TensorView weight = call[1].value();
  const TensorView bias = call["bias"].value();
  require(!bias.defined() || (bias.dtype() == x.dtype() && weight.rank() == 2 &&
                              bias.shape() == Shape{weight.size(0)}),
          "the bias does not match the weight");
  return fresh(linear(x, weight, bias));
}

}  // namespace

void addProducts(Table& table) {
  table.add("matmul", productRule(0));
  table.add("mm", productRule(2));
  table.add("bmm", productRule(3));
  table.add("addmm", addProduct);
  table.add("linear", linearLayer);
}

}  // namespace braze::aten
