#include "benchmarks/micro/fusions.h"

#include "csrc/ops/ops.h"

namespace braze::micro {
namespace {

Fusion dot(int64_t rows, int64_t columns, int axis) {
  Fusion fusion;
  const TensorView x = input(fusion, {rows, columns});
  fusion.output(sum(x * input(fusion, {rows, columns}), {axis}));
  return fusion;
}

}  // namespace

TensorView input(Fusion& fusion, const std::vector<int64_t>& sizes) {
  std::vector<int64_t> strides(sizes.size(), 1);
  for (size_t axis = sizes.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * sizes[axis];
  return fusion.input({DataType::BFloat16, sizes, strides});
}

Fusion biasSigmoid(int64_t rows, int64_t columns) {
  Fusion fusion;
  const TensorView x = input(fusion, {rows, columns});
  fusion.output(sigmoid(x + input(fusion, {columns})));
  return fusion;
}

Fusion rowDot(int64_t rows, int64_t columns) { return dot(rows, columns, 1); }
Fusion columnDot(int64_t rows, int64_t columns) { return dot(rows, columns, 0); }

Fusion addLayerNorm(int64_t rows, int64_t columns) {
  Fusion fusion;
  const TensorView x = input(fusion, {rows, columns});
  const TensorView added = x + input(fusion, {rows, columns});
  const TensorView weight = input(fusion, {columns});
  fusion.output(layerNorm(added, 1, weight, input(fusion, {columns})).result);
  fusion.output(added);
  return fusion;
}

Fusion maskedSoftmax(int64_t rows, int64_t columns) {
  Fusion fusion;
  const TensorView x = input(fusion, {rows, columns});
  fusion.output(softmax(x * 0.125 + input(fusion, {columns}), 1));
  return fusion;
}

}  // namespace braze::micro
