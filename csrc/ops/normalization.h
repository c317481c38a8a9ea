// Softmax and the norms. A weight or bias may be undefined. Results have the dtype of `x`.
#pragma once

#include "csrc/ops/reductions.h"

namespace braze {

TensorView softmax(TensorView x, int axis);
TensorView logSoftmax(TensorView x, int axis);

/// `logSoftmax` is `x - highest - logSum`, for those who need only a few of its elements.
struct LogSoftmaxParts {
  TensorView highest;  ///< with extent 1 along the axis, as `logSum`
  TensorView logSum;
};
LogSoftmaxParts logSoftmaxParts(TensorView x, int axis);

struct Normalized {
  TensorView result;
  /// In the compute type, with extent 1 along the reduced axes. RMS norm has no mean.
  TensorView mean;
  TensorView variance;
  TensorView inverseDeviation;
};

/// Over the last `axes` axes, which are the shape of the weight and the bias.
Normalized layerNorm(TensorView x, int axes, TensorView weight, TensorView bias,
                     const Operand& epsilon = 1e-5);
Normalized rmsNorm(TensorView x, int axes, TensorView weight, const Operand& epsilon);

/// Over `axes`, with a weight and a bias for each channel, which is axis 1.
Normalized channelNorm(TensorView x, const Axes& axes, TensorView weight, TensorView bias,
                       const Operand& epsilon = 1e-5);
/// Over all axes but the channels.
Normalized batchNorm(TensorView x, TensorView weight, TensorView bias,
                     const Operand& epsilon = 1e-5);
/// With a given mean and variance for each channel.
Normalized batchNorm(TensorView x, const Statistics& given, TensorView weight, TensorView bias,
                     const Operand& epsilon = 1e-5);
/// Its statistics have shape [batch, groups, 1, ...].
Normalized groupNorm(TensorView x, int64_t groups, TensorView weight, TensorView bias,
                     const Operand& epsilon = 1e-5);

/// All the axes of `x` but axis 1.
[[nodiscard]] Axes nonChannelAxes(TensorView x);
/// [batch, channels, ...] as [batch, groups, channels / groups, ...], given which axis is split.
TensorView splitChannels(TensorView x, int axis, int64_t groups);

struct Dropped {
  TensorView result;
  TensorView kept;
};
/// Zeroes each element with `probability`, which is below 1, and scales the others up.
Dropped dropout(TensorView x, const Operand& probability);
/// Uniform in [0, 1), with as many random bits as `dtype` holds.
TensorView uniform(Fusion& fusion, const Shape& shape, DataType dtype);

}  // namespace braze
