#include "frontend/group/donation.h"

#include <c10/util/accumulate.h>

#include <utility>

#include "csrc/base/containers.h"
#include "csrc/ops/views.h"
#include "frontend/aten/strides.h"
#include "frontend/call/settings.h"
#include "runtime/lowered_plan.h"

namespace braze::frontend {
namespace {

bool fitsInto(const TensorLayout& output, const TensorLayout& input) {
  const auto isContiguous = [](const TensorLayout& layout) {
    return aten::isContiguous({layout.sizes, layout.strides}, aten::Format::Contiguous);
  };
  return output.dtype == input.dtype && spannedBytes(output) == spannedBytes(input) &&
         input.alignment >= output.alignment && spannedBytes(input) >= leastDonatedBytes &&
         ((output.sizes == input.sizes && output.strides == input.strides) ||
          (isContiguous(output) && isContiguous(input)));
}

bool isReturned(const Trace& trace, int input) {
  using Kind = aten::Delivery::Kind;
  return anyOf(trace.recipe.tensors,
               [&](const aten::Delivery& result) {
                 return (result.kind == Kind::Input || result.kind == Kind::ViewOfInput) &&
                        result.index == input;
               }) ||
         anyOf(trace.recipe.assembly.parts, [&](const Assembly::Part& part) {
           return part.kind == Assembly::Part::Kind::Argument && part.index == trace.inputs[input];
         });
}

}  // namespace

std::unique_ptr<Donation> Donation::find(const Trace& trace, const Launcher& launcher) {
  const Fusion& fusion = launcher.fusion();
  if (!launcher.program() || !launcher.writtenInputs().empty()) return nullptr;
  for (int output = 0; output < count(fusion.outputs()); ++output) {
    for (int input = 0; input < count(fusion.inputs()); ++input) {
      if (fitsInto(fusion.outputLayout(output), fusion.inputLayout(input)) &&
          !isReturned(trace, input)) {
        return std::make_unique<Donation>(input, output);
      }
    }
  }
  return nullptr;
}

const Launcher* Donation::launcherFor(const Launcher& plain, c10::Device device) {
  std::call_once(planned_, [&] {
    Fusion fusion = plain.fusion();
    const TensorView target(fusion, fusion.inputs()[input_]);
    fusion.replaceOutput(output_, target,
                         reshape({fusion, fusion.outputs()[output_].value}, target.shape()));
    const DeviceDescription& description = Device::at(toDeviceIndex(device)).description();
    const Plan before = choosePlan(plain.fusion(), description);
    const Plan after = choosePlan(fusion, description);
    if (after.segments.size() <= before.segments.size() &&
        after.scratchBytes <= before.scratchBytes) {
      launcher_.emplace(std::move(fusion), device, Engine::Kernels);
    }
  });
  return launcher_ ? &*launcher_ : nullptr;
}

void Donation::deliver(const Launcher& plain, const FusionArguments& arguments,
                       Tensors& outputs) const {
  const at::Tensor& input = *arguments.inputs[input_];
  const TensorLayout layout = plain.fusion().outputLayout(output_);
  const c10::DispatchKeySet keys(input.is_cuda() ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU);
  outputs[output_] =
      at::detail::make_tensor<c10::TensorImpl>(c10::Storage(input.storage()), keys, input.dtype());
  outputs[output_].unsafeGetTensorImpl()->set_sizes_and_strides(layout.sizes, layout.strides);
}

}  // namespace braze::frontend
