// Activations, and the operators that autograd calls for their gradients.
#include <cmath>
#include <utility>

#include "frontend/aten/table.h"

namespace braze::aten {
namespace {

constexpr double kSeluAlpha = 1.6732632423543772848170429916717;
constexpr double kSeluScale = 1.0507009873554804934193349852946;

TensorView numeric(const Argument& argument) {
  require(argument.value().dtype() != DataType::Bool, "the operator is not defined for bool");
  return argument.value();
}

bool usesTanh(Call& call) {
  const std::string form = call["approximate"].text();
  require(form == "none" || form == "tanh", "the approximation is unknown");
  return form == "tanh";
}

TensorView boundedBy(Call& call) {
  const TensorView x = numeric(call[0]);
  require(x.dtype() != DataType::UInt8 || (call[1].within(0, 255) && call[2].within(0, 255)),
          "a bound does not fit the tensor's dtype");
  const auto bound = [&](int i) {
    return call[i].fitting(x.dtype()).as(call.fusion(), computeType(x.dtype()));
  };
  return hardTanh(x, bound(1), bound(2));
}

TensorView parametricRelu(TensorView x, TensorView slope) {
  require(x.dtype() == slope.dtype(), "the tensors differ in dtype");
  return ifAboveZero(x, x, x * slope);
}

Results channelRelu(Call& call) {
  const TensorView x = call[0].floating();
  const TensorView weight = call[1].floating();
  const int64_t slopes = call[1].tensor().elements();
  require(weight.rank() <= 1 && (slopes == 1 || (x.rank() > 1 && x.size(1) == slopes)),
          "there must be one slope, or one for each channel");
  const TensorView slope = slopes == 1 ? reshape(weight, {}) : alongAxis(weight, 1, x.rank());
  return freshPointwise(parametricRelu(x, slope), {call[0].tensor()});
}

std::pair<TensorView, TensorView> halves(TensorView x, int axis) {
  const int64_t extent = x.size(axis).value();
  require(extent % 2 == 0, "an odd axis cannot be halved");
  return {narrow(x, axis, 0, extent / 2), narrow(x, axis, extent / 2, extent / 2)};
}

Results gatedLinear(Call& call) {
  const Tensor& x = call[0].tensor();
  const auto [value, gate] = halves(call[0].wide(), call["dim"].axis(x.rank()));
  const Sizes sizes = value.node().sizes();
  return allocate(roundTo(value * sigmoid(gate), x.dtype()),
                  pointwiseStrides(sizes, {{sizes, x.strides()}}));
}

/// What the CPU's log-sigmoid saves for its own backward operator; on CUDA it saves nothing.
Results logSigmoidWithBuffer(Call& call) {
  const TensorView x = call[0].floating();
  if (!call.onCuda()) return {fresh(logSigmoid(x)), fresh(detach(exp(-abs(x))))};
  return {call.pointwise(logSigmoid(x)), fresh(full(call.fusion(), {0}, 0, x.dtype()))};
}

void addForward(Table& table) {
  table.pointwise("relu", [](Call& c) { return relu(numeric(c[0])); });
  table.pointwise("relu6", [](Call& c) { return hardTanh(numeric(c[0]), 0, 6); });
  table.pointwise("hardtanh", boundedBy);
  table.pointwise("threshold", [](Call& c) {
    const TensorView x = widen(numeric(c[0]));
    const TensorView limit = c["threshold"].like(c.onCuda() ? c[0].value() : x);
    return where(x <= widen(limit), c["value"].like(c[0].value()), c[0].value());
  });
  table.pointwise(
      "gelu", [](Call& c) { return usesTanh(c) ? geluTanh(c[0].value()) : gelu(c[0].value()); });
  table.pointwise("silu", [](Call& c) { return silu(c[0].value()); });
  table.pointwise("mish", [](Call& c) { return mish(c[0].value()); });
  table.pointwise("hardsigmoid", [](Call& c) { return hardSigmoid(c[0].value()); });
  table.pointwise("hardswish", [](Call& c) { return hardSwish(c[0].value()); });
  table.pointwise("leaky_relu", [](Call& c) { return leakyRelu(c[0].value(), c[1].operand()); });
  table.pointwise("elu", [](Call& c) {
    return elu(c[0].value(), c[1].operand(), c[2].operand(), c[3].operand());
  });
  table.pointwise("selu", [](Call& c) { return elu(c[0].value(), kSeluAlpha, kSeluScale, 1.0); });
  table.pointwise("celu", [](Call& c) {
    require(c[1].real() != 0, "alpha cannot be zero");
    return elu(c[0].value(), c[1].real(), 1.0, 1 / c[1].real());
  });
  table.pointwise("softplus",
                  [](Call& c) { return softplus(c[0].value(), c[1].operand(), c[2].operand()); });
  table.pointwise("hardshrink", [](Call& c) {
    const TensorView x = c[0].floating();
    return where(abs(x) <= c[1].like(x), 0.0, x);
  });
  table.pointwise("softshrink", [](Call& c) {
    const TensorView x = c[0].floating();
    require(c[1].within(0, HUGE_VAL), "lambda cannot be negative");
    return x - clamp(x, -c[1].like(x), c[1].like(x));
  });
  table.add("log_sigmoid", [](Call& c) {
    const TensorView result = logSigmoid(c[0].value());
    return c.onCuda() ? c.pointwise(result) : fresh(result);
  });
  table.add("log_sigmoid_forward", logSigmoidWithBuffer);
  table.add("prelu", channelRelu);
  table.pointwise("_prelu_kernel",
                  [](Call& c) { return parametricRelu(c[0].floating(), c[1].floating()); });
  table.add("glu", gatedLinear);
}

/// The gradient of the input, from that of the result and the tensor that the forward pass saved.
using Gradient = TensorView (*)(TensorView g, TensorView saved, Call& call);

void addGradient(Table& table, std::string_view name, Gradient gradient) {
  table.add(name, [gradient](Call& c) {
    const Argument saved = c["self_or_result"].given() ? c["self_or_result"] : c[1];
    const DataType dtype = commonType(std::array<Operand, 2>{c[0].floating(), saved.floating()});
    const auto wide = [&](const Argument& each) { return cast(each.value(), computeType(dtype)); };
    const TensorView result = roundTo(gradient(wide(c[0]), wide(saved), c), dtype);
    const bool savedFirst = c["threshold"].given() && !c["beta"].given();
    if (savedFirst || c["negative_slope"].given() || c["buffer"].given()) {
      return freshPointwise(result, {saved.tensor(), c[0].tensor()});
    }
    return c.pointwise(result);
  });
}

TensorView eluGradient(TensorView g, TensorView x, Call& call) {
  const TensorView scale = call["scale"].like(x);
  const TensorView inputScale = call["input_scale"].like(x);
  const TensorView depth = call["alpha"].like(x) * scale;
  if (!call["is_result"].flag()) {
    return g * where(x <= 0, inputScale * depth * exp(x * inputScale), scale);
  }
  require(call["alpha"].within(0, HUGE_VAL), "the result does not determine the slope");
  return g * where(x <= 0, inputScale * (x + depth), scale);
}

void addBackward(Table& table) {
  using T = TensorView;
  addGradient(table, "sigmoid_backward", [](T g, T y, Call&) { return g * (y - y * y); });
  addGradient(table, "tanh_backward", [](T g, T y, Call&) { return g * (1.0 - y * y); });
  addGradient(table, "gelu_backward", [](T g, T x, Call& c) {
    return g * (usesTanh(c) ? geluTanhSlope(x) : geluSlope(x));
  });
  addGradient(table, "silu_backward", [](T g, T x, Call&) {
    const T gate = sigmoid(x);
    return g * (x * (gate - gate * gate) + gate);
  });
  addGradient(table, "mish_backward", [](T g, T x, Call&) {
    const T gate = tanh(softplus(x));
    return g * (x * sigmoid(x) * (1.0 - gate * gate) + gate);
  });
  addGradient(table, "threshold_backward", [](T g, T x, Call& c) {
    return where(x <= widen(c[2].like(c.onCuda() ? c[1].value() : x)), 0.0, g);
  });
  addGradient(table, "hardtanh_backward", [](T g, T x, Call& c) {
    return where((x <= c[2].like(x)) | (x >= c[3].like(x)), 0.0, g);
  });
  addGradient(table, "hardsigmoid_backward",
              [](T g, T x, Call&) { return where(abs(x) < 3.0, g * (1.0 / 6), 0.0); });
  addGradient(table, "hardswish_backward", [](T g, T x, Call&) {
    return where(x <= -3.0, 0.0, where(x < 3.0, g * (x * (1.0 / 3) + 0.5), g));
  });
  addGradient(table, "leaky_relu_backward", [](T g, T x, Call& c) {
    require(!c[3].flag() || c[2].within(0, HUGE_VAL), "the result does not determine the slope");
    return where(x > 0, g, g * c[2].like(x));
  });
  addGradient(table, "elu_backward", eluGradient);
  addGradient(table, "softplus_backward", [](T g, T x, Call& c) {
    const T scaled = x * c[2].like(x);
    return where(scaled > c[3].like(x), g, g * sigmoid(scaled));
  });
  addGradient(table, "log_sigmoid_backward", [](T g, T x, Call&) { return g * sigmoid(-x); });
  addGradient(table, "hardshrink_backward softshrink_backward", [](T g, T x, Call& c) {
    return where(abs(x) <= widen(c[2].like(c[1].value())), 0.0, g);
  });
}

}  // namespace

void addActivations(Table& table) {
  addForward(table);
  addBackward(table);
}

}  // namespace braze::aten
