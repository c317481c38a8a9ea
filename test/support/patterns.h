// The kinds of Fusion that the strategies are for, at any size.
#pragma once

#include <cstdint>
#include <vector>

#include "csrc/ir/fusion.h"

namespace braze::test {

using Dims = std::vector<int64_t>;

Fusion biasGelu(int64_t rows, int64_t columns);
Fusion swiglu(int64_t rows, int64_t columns);
Fusion plusTransposed(int64_t rows, int64_t columns);
Fusion pairwiseDistance(int64_t rows, int64_t columns);
Fusion dot(const Dims& sizes, const std::vector<int>& axes, DataType dtype);
Fusion rowAndColumnSums(int64_t rows, int64_t columns);
/// Of [batch, rows, columns], with the sums over the rows for each sample.
Fusion sumsBySample(const Dims& sizes);
Fusion nearestCentre(int64_t points);
Fusion addLayerNorm(int64_t rows, int64_t columns);
Fusion layerNormBackward(int64_t rows, int64_t columns);
/// RMS norm of [batch, positions, heads, width], then a rotary embedding with the heads first.
Fusion normRope(const Dims& sizes);
/// Of [batch, heads, length, length], with a mask for each batch.
Fusion maskedSoftmax(int64_t batch, int64_t heads, int64_t length);
Fusion scaledSoftmax(const Dims& sizes, int axis, DataType dtype = DataType::BFloat16);
/// A batch norm if `groups` is 0.
Fusion imageNorm(const Dims& sizes, int64_t groups, bool channelsLast);
Fusion scaleByLargest(int64_t rows, int64_t columns);
Fusion runningSum(const Dims& sizes, int axis);
/// The running sum of each row's softmax, as nucleus sampling takes it, and its mean.
Fusion runningShare(int64_t rows, int64_t columns, bool transposed);

}  // namespace braze::test
