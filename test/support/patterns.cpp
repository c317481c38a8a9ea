#include "test/support/patterns.h"

#include "csrc/analysis/memory_order.h"
#include "csrc/ops/ops.h"
#include "test/support/agreement.h"

namespace braze::test {

using enum DataType;

Fusion biasGelu(int64_t rows, int64_t columns) {
  Fusion f;
  const TensorView x = denseInput(f, BFloat16, {rows, columns});
  f.output(geluTanh(x + denseInput(f, BFloat16, {columns})));
  return f;
}

Fusion swiglu(int64_t rows, int64_t columns) {
  Fusion f;
  const TensorView x = denseInput(f, BFloat16, {rows, 2 * columns});
  f.output(silu(narrow(x, 1, 0, columns)) * narrow(x, 1, columns, columns));
  return f;
}

Fusion plusTransposed(int64_t rows, int64_t columns) {
  Fusion f;
  const TensorView x = denseInput(f, BFloat16, {rows, columns});
  f.output(relu(x + transpose(denseInput(f, BFloat16, {columns, rows}), 0, 1)));
  return f;
}

Fusion pairwiseDistance(int64_t rows, int64_t columns) {
  Fusion f;
  const TensorView a = unsqueeze(denseInput(f, Float32, {rows, 2}), {1});
  const TensorView apart = a - denseInput(f, Float32, {columns, 2});
  f.output(hypot(select(apart, 2, 0), select(apart, 2, 1)));
  return f;
}

Fusion dot(const Dims& sizes, const std::vector<int>& axes, DataType dtype) {
  Fusion f;
  const TensorView x = denseInput(f, dtype, sizes);
  f.output(sum(x * denseInput(f, dtype, sizes), axes));
  return f;
}

Fusion rowAndColumnSums(int64_t rows, int64_t columns) {
  Fusion f;
  const TensorView x = denseInput(f, Float32, {rows, columns});
  f.output(sum(x * x, {0}));
  f.output(sum(x * x, {1}));
  return f;
}

Fusion sumsBySample(const Dims& sizes) {
  Fusion fusion;
  const TensorView x = denseInput(fusion, DataType::Float32, sizes);
  const TensorView centred = x - mean(x, {2}, true);
  fusion.output(centred);
  fusion.output(sum(centred * x, {1}));
  return fusion;
}

Fusion nearestCentre(int64_t points) {
  Fusion f;
  const TensorView x = unsqueeze(denseInput(f, Float32, {points, 16}), {1});
  const TensorView apart = x - denseInput(f, Float32, {8, 16});
  f.output(amin(sum(apart * apart, {2}), {1}));
  return f;
}

Fusion addLayerNorm(int64_t rows, int64_t columns) {
  Fusion f;
  const TensorView x = denseInput(f, BFloat16, {rows, columns});
  const TensorView sum = x + denseInput(f, BFloat16, {rows, columns});
  const TensorView weight = denseInput(f, BFloat16, {columns});
  f.output(layerNorm(sum, 1, weight, denseInput(f, BFloat16, {columns})).result);
  f.output(sum);
  return f;
}

Fusion layerNormBackward(int64_t rows, int64_t columns) {
  Fusion f;
  const TensorView gradient = widen(denseInput(f, BFloat16, {rows, columns}));
  const TensorView x = widen(denseInput(f, BFloat16, {rows, columns}));
  const TensorView inverse = denseInput(f, Float32, {rows, 1});
  const TensorView normal = (x - denseInput(f, Float32, {rows, 1})) * inverse;
  const TensorView weighted = gradient * denseInput(f, BFloat16, {columns});
  f.output(
      roundTo((weighted - mean(weighted, {1}, true) - normal * mean(weighted * normal, {1}, true)) *
                  inverse,
              BFloat16));
  f.output(roundTo(sum(gradient * normal, {0}), BFloat16));
  f.output(roundTo(sum(gradient, {0}), BFloat16));
  return f;
}

Fusion normRope(const Dims& sizes) {
  Fusion f;
  const int64_t width = sizes[3];
  const TensorView x = denseInput(f, BFloat16, sizes);
  const TensorView q =
      transpose(rmsNorm(x, 1, denseInput(f, BFloat16, {width}), 1e-6).result, 1, 2);
  const TensorView rotated =
      cat({-narrow(q, 3, width / 2, width / 2), narrow(q, 3, 0, width / 2)}, 3);
  const TensorView straight = q * denseInput(f, BFloat16, {sizes[1], width});
  const TensorView y = straight + rotated * denseInput(f, BFloat16, {sizes[1], width});
  f.output(y, toShape(denseStrides(valuesOf(y.shape()), {0, 2, 1, 3})));
  return f;
}

Fusion maskedSoftmax(int64_t batch, int64_t heads, int64_t length) {
  Fusion f;
  const TensorView x = denseInput(f, BFloat16, {batch, heads, length, length}) * 0.125;
  f.output(softmax(x + denseInput(f, BFloat16, {batch, 1, 1, length}), 3));
  return f;
}

Fusion scaledSoftmax(const Dims& sizes, int axis, DataType dtype) {
  Fusion f;
  f.output(softmax(denseInput(f, dtype, sizes) * 1.25, axis));
  return f;
}

Fusion imageNorm(const Dims& sizes, int64_t groups, bool channelsLast) {
  Fusion f;
  const std::vector<int> order = channelsLast ? std::vector{0, 2, 3, 1} : std::vector{0, 1, 2, 3};
  const TensorView x = denseInput(f, Float16, sizes, order);
  const TensorView weight = denseInput(f, Float32, {sizes[1]});
  const TensorView bias = denseInput(f, Float32, {sizes[1]});
  const TensorView y = groups == 0 ? relu(batchNorm(x, weight, bias).result)
                                   : silu(groupNorm(x, groups, weight, bias).result);
  f.output(y, toShape(denseStrides(sizes, order)));
  return f;
}

Fusion scaleByLargest(int64_t rows, int64_t columns) {
  Fusion f;
  const TensorView x = denseInput(f, BFloat16, {rows, columns});
  const TensorView scale = cast(amax(abs(x), {0, 1}), Float32) / 448.0;
  f.output(cast(cast(x, Float32) / scale, BFloat16));
  f.output(scale);
  return f;
}

Fusion runningSum(const Dims& sizes, int axis) {
  Fusion f;
  f.output(cumsum(denseInput(f, Float32, sizes) * 2.0, axis));
  return f;
}

Fusion runningShare(int64_t rows, int64_t columns, bool transposed) {
  Fusion f;
  const TensorView x = denseInput(f, Float32, {rows, columns}, transposed ? Axes{1, 0} : Axes{});
  const TensorView shares = cumsum(softmax(x, 1), 1);
  f.output(shares);
  f.output(mean(shares, {1}));
  return f;
}

}  // namespace braze::test
