// Layer, RMS, group, instance and batch norm.
#include <limits>
#include <utility>

#include "csrc/base/arithmetic.h"
#include "frontend/aten/norm_parameters.h"
#include "frontend/aten/table.h"
#include "frontend/aten/versions.h"

namespace braze::aten {
namespace {

/// Statistics are results without a gradient.
Tensor statistic(TensorView value, const Shape& shape, DataType dtype) {
  return fresh(reshape(roundTo(detach(value), dtype), shape));
}

Rule layerNormRule(bool withStatistics) {
  return [withStatistics](Call& call) -> Results {
    const TensorView x = call[0].floating();
    const DataType parameters = parameterType(call, x, {"weight", "bias"},
                                              call["normalized_shape"].integers(), !call.onCuda());
    const Normalized norm = layerNorm(x, normalizedAxes(call, x), call["weight"].value(),
                                      call["bias"].value(), call["eps"].operand());
    if (!withStatistics) return fresh(norm.result);
    const DataType dtype = call.onCuda() ? computeType(x.dtype()) : parameters;
    const bool emptyRows = call[0].tensor().elements() == 0 && norm.mean.node().elements() > 0;
    require(!emptyRows, "an empty row has no statistics");
    return {fresh(norm.result), statistic(norm.mean, norm.mean.shape(), dtype),
            statistic(norm.inverseDeviation, norm.mean.shape(), dtype)};
  };
}

Rule rmsNormRule(bool withStatistic) {
  return [withStatistic](Call& call) -> Results {
    const Tensor& input = call[0].tensor();
    const TensorView x = call[0].floating();
    const TensorView weight = call["weight"].floating();
    require(!weight.defined() || weight.node().sizes() == call["normalized_shape"].integers(),
            "a parameter has the wrong shape");
    const bool isDouble = x.dtype() == DataType::Float64;
    const Operand epsilon = call["eps"].given() ? call["eps"].operand()
                            : isDouble          ? std::numeric_limits<double>::epsilon()
                                                : std::numeric_limits<float>::epsilon();
    const Normalized norm = rmsNorm(x, normalizedAxes(call, x), weight, epsilon);

    // Where eager has no kernel for it, it composes the norm of elementwise operators.
    const bool hasKernel =
        (!weight.defined() || weight.dtype() == x.dtype()) &&
        (withStatistic || suggestedFormat(input.geometry()) == Format::Contiguous);
    const Tensor result = hasKernel ? fresh(norm.result) : freshPointwise(norm.result, {input});
    if (!withStatistic) return result;
    const TensorView inverse = norm.inverseDeviation;
    return {result, statistic(inverse, inverse.shape(), inverse.dtype())};
  };
}

Rule groupNormRule(bool withStatistics) {
  return [withStatistics](Call& call) -> Results {
    const Tensor& input = call[0].tensor();
    const TensorView x = call[0].floating();
    const int64_t groups = call[withStatistics ? "group" : "num_groups"].integer();
    require(x.rank() >= 2 && groups > 0 && input.sizes()[1] % groups == 0,
            "the groups do not divide the channels");
    require(!kGroupNormRejectsEmptyGroups || product(std::span(input.sizes()).subspan(1)) > 0,
            "the groups are empty");
    const DataType parameters =
        parameterType(call, x, {"weight", "bias"}, {input.sizes()[1]}, !call.onCuda());
    const Normalized norm =
        groupNorm(x, groups, call["weight"].value(), call["bias"].value(), call["eps"].operand());
    const Format format = groupNormFormat(call, input);
    if (!withStatistics) return fresh(norm.result, format);
    require(call["N"].integer() == input.sizes()[0] && call["C"].integer() == input.sizes()[1] &&
                call["HxW"].integer() == product(std::span(input.sizes()).subspan(2)) &&
                isContiguous(input.geometry(), format),
            "the sizes are not the input's");
    const Shape shape = {x.size(0), groups};
    return {fresh(norm.result, format), statistic(norm.mean, shape, parameters),
            statistic(norm.inverseDeviation, shape, parameters)};
  };
}

/// Batch or instance norm, before any running statistics are stored.
struct ChannelNorm {
  Normalized norm;
  DataType parameters;
  Statistics running;  ///< updated; undefined if they stay as they are
};

ChannelNorm normalizeChannels(Call& call, bool training, bool perInstance) {
  const TensorView x = call[0].floating();
  require(x.rank() >= 2, "the input has no channels");
  const Sizes channels = {x.size(1).value()};
  ChannelNorm result{.parameters =
                         parameterType(call, x, {"weight", "bias", "running_mean", "running_var"},
                                       channels, true)};
  const TensorView weight = call["weight"].value();
  const TensorView bias = call["bias"].value();
  const bool tracks = call["running_mean"].given();
  require(tracks == call["running_var"].given() && (tracks || training),
          "running statistics are missing");
  Statistics running;
  if (tracks) running = {detach(call["running_mean"].value()), detach(call["running_var"].value())};
  if (!training) {
    result.norm = batchNorm(x, running, weight, bias, call["eps"].operand());
    return result;
  }

  const Axes axes = perInstance ? axisRange(2, x.rank()) : nonChannelAxes(x);
  result.norm = channelNorm(x, axes, weight, bias, call["eps"].operand());
  if (!tracks || call[0].tensor().elements() == 0) return result;
  const TensorView samples = cast(countAlong(x, axes), computeType(x.dtype()));
  const TensorView momentum = call["momentum"].like(samples);
  const auto blended = [&](TensorView before, TensorView batch) {
    const TensorView now = perInstance ? mean(batch, {0}) : batch;
    return roundTo(cast(before, now.dtype()) * (1.0 - momentum) +
                       reshape(detach(now), toShape(channels)) * momentum,
                   before.dtype());
  };
  result.running = {blended(running.mean, result.norm.mean),
                    blended(running.variance, result.norm.variance * (samples / (samples - 1.0)))};
  return result;
}

void storeRunning(Call& call, const Statistics& running, bool bumpsVersion = false) {
  if (!running.mean.defined()) return;
  write(call["running_mean"].tensor(), running.mean, bumpsVersion);
  write(call["running_var"].tensor(), running.variance, bumpsVersion);
}

bool usesCudnn(Call& call, DataType parameters) {
  const Tensor& x = call[0].tensor();
  return call["cudnn_enabled"].flag() && call["weight"].given() && call["bias"].given() &&
         x.rank() >= 3 && x.dtype() != DataType::BFloat16 && parameters == computeType(x.dtype());
}

Tensor batchNormResult(Call& call, const ChannelNorm& channels) {
  const Tensor& x = call[0].tensor();
  const bool preserves = call.onCuda() && !usesCudnn(call, channels.parameters);
  const bool plain = !call.onCuda() && isContiguous(x.geometry());
  const Format format = plain ? Format::Contiguous : suggestedFormat(x.geometry());
  return freshLike(channels.norm.result, x, preserves ? Format::Preserve : format);
}

/// The result, and the mean and inverse deviation that the backward operator takes.
Results nativeBatchNorm(Call& call, bool storesRunning) {
  require(call[0].tensor().elements() > 0, "the batch is empty");
  const bool training = call["training"].flag();
  const ChannelNorm channels = normalizeChannels(call, training, false);
  const Normalized& norm = channels.norm;
  const DataType dtype = call.onCuda() ? norm.mean.dtype() : channels.parameters;
  const auto saved = [&](TensorView value) {
    return training || call.onCuda() ? statistic(value, {value.size(1)}, dtype)
                                     : fresh(full(call.fusion(), {0}, 0, dtype));
  };
  Results results = {batchNormResult(call, channels), saved(norm.mean),
                     saved(norm.inverseDeviation)};
  if (storesRunning) {
    storeRunning(call, channels.running);
  } else {
    const auto [mean, variance] = channels.running;
    results.add(fresh(training ? mean : call["running_mean"].value()));
    results.add(fresh(training ? variance : call["running_var"].value()));
  }
  return results;
}

}  // namespace

void addNorms(Table& table) {
  table.add("layer_norm", layerNormRule(false));
  table.add("native_layer_norm", layerNormRule(true));
  table.add("rms_norm", rmsNormRule(false));
  table.add("_fused_rms_norm", rmsNormRule(true));
  table.add("group_norm", groupNormRule(false));
  table.add("native_group_norm", groupNormRule(true));
  table.add("instance_norm", [](Call& c) {
    require(c[0].tensor().elements() > 0, "the batch is empty");
    const ChannelNorm channels = normalizeChannels(c, c["use_input_stats"].flag(), true);
    storeRunning(c, channels.running, /*bumpsVersion=*/true);
    return fresh(channels.norm.result);
  });
  table.add("batch_norm", [](Call& c) {
    if (c[0].tensor().sizes() == Sizes{0}) return fresh(c[0].value());
    const ChannelNorm channels = normalizeChannels(c, c["training"].flag(), false);
    storeRunning(c, channels.running);
    return batchNormResult(c, channels);
  });
  table.add(
      "native_batch_norm _native_batch_norm_legit.,no_stats "
      "_native_batch_norm_legit_no_training",
      [](Call& c) { return nativeBatchNorm(c, true); });
  table.add("_native_batch_norm_legit_functional",
            [](Call& c) { return nativeBatchNorm(c, false); });
  table.add("_batch_norm_impl_index", [](Call& c) {
    constexpr int64_t kNativeImplementation = 0;
    Results results = nativeBatchNorm(c, true);
    results.add(fresh(full(c.fusion(), {0}, 0, DataType::UInt8)));
    results.values.emplace_back().held = Scalar{kNativeImplementation};
    return results;
  });
}

}  // namespace braze::aten
