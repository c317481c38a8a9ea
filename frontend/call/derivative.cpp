#include "frontend/call/derivative.h"

#include <utility>

#include "csrc/base/containers.h"
#include "csrc/base/error.h"
#include "frontend/aten/data_types.h"
#include "frontend/call/aten_evaluator.h"
#include "frontend/call/call_log.h"
#include "frontend/call/failure.h"
#include "frontend/call/signature.h"
#include "runtime/stats.h"

namespace braze::frontend {
namespace {

/// For a tensor that kernels cannot take, such as one under `vmap`, any layout will do.
TensorLayout layoutOfAny(const at::Tensor& tensor) {
  if (whyNotPlain(tensor) == nullptr) return layoutOf(tensor);
  const std::vector<int64_t> sizes = tensor.sizes().vec();
  return {aten::toDataType(tensor.scalar_type()).value(), sizes,
          valuesOf(contiguousStrides(toShape(sizes)))};
}

}  // namespace

Derivative::Variables Derivative::run(const Variables& saved, const Variables& gradients,
                                      const std::vector<bool>& wanted, FusionArguments arguments) {
  Signature signature;
  for (const Variables* tensors : {&saved, &gradients}) {
    for (const at::Tensor& tensor : *tensors) {
      signature.add(tensor);
      if (tensor.defined()) arguments.inputs.push_back(&tensor);
    }
  }
  for (const bool isWanted : wanted) signature.add(static_cast<int64_t>(isWanted));

  const auto entry = backwards_.findOrInsert(
      signature.key(), [&] { return compile(saved, gradients, wanted, arguments); });
  const Backward& backward = entry->value.backward;
  const Tensors outputs = backward.fusion.outputs().empty() ? Tensors() : launch(*entry, arguments);
  const int inputs = count(arguments.inputs);
  return mapped(backward.gradientOf, [&](int at) {
    return at < 0 ? at::Tensor() : at < inputs ? *arguments.inputs[at] : outputs[at - inputs];
  });
}

Derivative::Compiled Derivative::compile(const Variables& saved, const Variables& gradients,
                                         const std::vector<bool>& wanted,
                                         const FusionArguments& arguments) const {
  const auto given = mapped(gradients, [](const at::Tensor& gradient) {
    return gradient.defined() ? std::optional(layoutOfAny(gradient)) : std::nullopt;
  });
  Compiled compiled{deriveBackward(forward_, given, wanted, mapped(saved, layoutOfAny))};
  const auto isTaken = [&](const at::Tensor* input) {
    return whyNotPlain(*input) == nullptr && input->device() == device_;
  };
  if (compiled.backward.fusion.outputs().empty() || !allOf(arguments.inputs, isTaken))
    return compiled;

  const auto needs = [](const at::Tensor* input) { return needsGradient(*input); };
  TrainingForward planned;
  try {
    planned =
        AutogradLauncher::planGradients(compiled.backward.fusion, mapped(arguments.inputs, needs));
  } catch (const Error&) {
    return compiled;  // its own derivative needs a scatter
  }
  try {
    compiled.launcher.emplace(std::move(planned), device_, engine_);
  } catch (...) {
    absorbFailure(&compiled.backward.fusion, device_);
  }
  return compiled;
}

Tensors Derivative::launch(const SignatureCache<Compiled>::Entry& entry,
                           FusionArguments& arguments) {
  const auto& [backward, launcher] = entry.value;
  if (launcher) {
    try {
      Tensors outputs = launcher->launcher().run(arguments);
      launcher->record(arguments, outputs);
      if (CallLog* log = CallLog::active()) log->addFused({"backward"}, launcher->launcher());
      return outputs;
    } catch (...) {
      absorbFailure(&backward.fusion, device_);
      backwards_.insert(entry.key, {backward});
    }
  }
  increment(Counter::Fallbacks);
  increment(Counter::Unfused);
  if (CallLog* log = CallLog::active()) {
    log->unfused.push_back({"backward", "kernels do not take its tensors, or it failed"});
  }
  return evaluateWithAten(backward.fusion, arguments, device_);
}

}  // namespace braze::frontend
