// The operators that autograd calls for the gradients of the norms. Each makes two sums over the
// normalised elements side by side, and then one elementwise pass.
#include "csrc/base/containers.h"
#include "frontend/aten/norm_parameters.h"
#include "frontend/aten/table.h"

namespace braze::aten {
namespace {

/// The gradient of a norm's result, in its compute type.
TensorView incoming(const Argument& gradient, TensorView x) {
  require(gradient.value().dtype() == x.dtype() && gradient.value().shape() == x.shape(),
          "the gradient does not match the input");
  return gradient.wide();
}

/// A saved statistic or a parameter, in the dtype of `g` and in a shape that broadcasts against it.
TensorView shaped(const Argument& argument, TensorView g, const Axes& reduced) {
  Shape shape = g.shape();
  for (const int axis : reduced) shape[axis] = 1;
  return reshape(cast(argument.floating(), g.dtype()), shape);
}

/// The results that "output_mask" asks for: the input's gradient, and those of the parameters.
Results masked(Call& call, const Tensor& ofInput, const std::vector<TensorView>& ofParameters,
               const Sizes& sizes, DataType dtype) {
  const Sizes wanted = call["output_mask"].integers();
  require(wanted.size() == ofParameters.size() + 1, "the mask has the wrong length");
  Results results = ofInput;
  for (const TensorView gradient : ofParameters) {
    results.add(fresh(reshape(roundTo(gradient, dtype), toShape(sizes))));
  }
  for (const int i : positions(wanted)) {
    if (wanted[i] == 0) results.values[i].held = None();
  }
  return results;
}

/// Of layer norm, or of RMS norm, which has no mean and no bias.
Results rowNormGradient(Call& call) {
  const TensorView x = call["input"].floating();
  const TensorView g = incoming(call[0], x);
  const Sizes sizes = call["normalized_shape"].integers();
  const DataType parameters = parameterType(call, x, {"weight", "bias"}, sizes, !call.onCuda());
  const Axes rows = axisRange(0, x.rank() - normalizedAxes(call, x));
  const Axes columns = axisRange(count(rows), x.rank());

  const bool centres = call["mean"].given();
  const TensorView inverse = shaped(call["rstd"], g, columns);
  const TensorView unit =
      (centres ? widen(x) - shaped(call["mean"], g, columns) : widen(x)) * inverse;
  const TensorView ofUnit = call["weight"].given() ? g * shaped(call["weight"], g, rows) : g;
  TensorView ofInput = ofUnit - unit * mean(ofUnit * unit, columns, true);
  std::vector<TensorView> ofParameters = {sum(g * unit, rows)};
  if (centres) {
    ofInput = ofInput - mean(ofUnit, columns, true);
    ofParameters.push_back(sum(g, rows));
  }
  return masked(call, fresh(roundTo(ofInput * inverse, x.dtype())), ofParameters, sizes,
                parameters);
}

Results groupNormGradient(Call& call) {
  const Tensor& input = call["input"].tensor();
  const TensorView x = call["input"].floating();
  const int64_t groups = call["group"].integer();
  const TensorView g = splitChannels(incoming(call[0], x), 1, groups);
  const Sizes channels = {x.size(1).value()};
  const DataType parameters = parameterType(call, x, {"weight"}, channels, !call.onCuda());
  const Axes inGroup = axisRange(2, g.rank());
  const Axes inChannel = axisRange(3, g.rank());
  Axes acrossChannel = inChannel;
  acrossChannel.push_back(0);

  const TensorView inverse = shaped(call["rstd"], g, inGroup);
  const TensorView centred = splitChannels(widen(x), 1, groups) - shaped(call["mean"], g, inGroup);
  const TensorView total = sum(g, inChannel, true);
  const TensorView projection = sum(g * centred, inChannel, true) * inverse;
  const TensorView scale =
      call["weight"].given() ? inverse * shaped(call["weight"], g, acrossChannel) : inverse;
  const auto groupMean = [&](TensorView perChannel) {
    return sum(perChannel * scale, {2}, true) / countAlong(g, inGroup);
  };
  const TensorView ofInput =
      g * scale - (centred * (groupMean(projection) * inverse) + groupMean(total));
  const Format format = groupNormFormat(call, input);
  return masked(call, fresh(reshape(roundTo(ofInput, x.dtype()), x.shape()), format),
                {sum(projection, {0}), sum(total, {0})}, channels, parameters);
}

Results batchNormGradient(Call& call) {
  const Tensor& input = call["input"].tensor();
  const TensorView x = call["input"].floating();
  const Argument gradient = call["grad_out"].given() ? call["grad_out"] : call["grad_output"];
  const TensorView g = incoming(gradient, x);
  require(input.elements() > 0, "the batch is empty");
  const Axes axes = nonChannelAxes(x);
  const Sizes channels = {x.size(1).value()};
  const DataType parameters =
      parameterType(call, x, {"weight", "running_mean", "running_var"}, channels, true);

  const bool training = call["train"].flag();
  const Argument savedInverse =
      call[call["impl_index"].given() ? "save_var_transform" : "save_invstd"];
  const TensorView inverse =
      training ? shaped(savedInverse, g, axes)
               : rsqrt(shaped(call["running_var"], g, axes) + call["eps"].operand());
  const TensorView centred =
      widen(x) - shaped(call[training ? "save_mean" : "running_mean"], g, axes);
  const TensorView total = sum(g, axes, true);
  const TensorView projection = sum(g * centred, axes, true) * inverse;
  const TensorView scale =
      call["weight"].given() ? inverse * shaped(call["weight"], g, axes) : inverse;
  TensorView ofInput = g * scale;
  if (training) {
    const TensorView share = scale / countAlong(x, axes);
    ofInput = ofInput - (centred * (projection * inverse * share) + total * share);
  }
  ofInput = roundTo(ofInput, x.dtype());
  return masked(call, fresh(ofInput, suggestedFormat(input.geometry())), {projection, total},
                channels, parameters);
}

}  // namespace

void addNormGradients(Table& table) {
  table.add("native_layer_norm_backward _fused_rms_norm_backward", rowNormGradient);
  table.add("native_group_norm_backward", groupNormGradient);
  table.add("native_batch_norm_backward _batch_norm_impl_index_backward", batchNormGradient);
}

}  // namespace braze::aten
