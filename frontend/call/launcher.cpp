#include "frontend/call/launcher.h"

#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <c10/core/CPUAllocator.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>

#include <utility>

#include "csrc/base/containers.h"
#include "csrc/passes/rounding.h"
#include "csrc/reference/evaluate.h"
#include "frontend/aten/data_types.h"
#include "frontend/call/extents.h"
#include "frontend/call/float8_overflow.h"
#include "frontend/call/settings.h"

namespace braze::frontend {

DeviceIndex toDeviceIndex(c10::Device device) {
  return device.is_cuda() ? device.index() : kEmulator;
}

Launcher::Launcher(Fusion concrete, c10::Device device, Engine engine, const Schedule* schedule)
    : device_(device), randomStreams_(concrete.randomStreams()) {
  for (int i = 0; i < count(concrete.outputs()); ++i) {
    const TensorId target = concrete.outputs()[i].overwrites;
    const TensorLayout layout = concrete.outputLayout(i);
    outputs_.push_back({layout, aten::toScalarType(layout.dtype), target == kNoTensor});
    if (target == kNoTensor) continue;
    written_.push_back(
        static_cast<int>(std::ranges::find(concrete.inputs(), target) - concrete.inputs().begin()));
  }
  // A schedule names tensors by their ids, which must stay.
  if (schedule == nullptr) concrete = withEagersFloat8Overflow(std::move(concrete));
  if (engine == Engine::Reference) {
    settled_ = settleRounding(concrete);
    return;
  }
  c10::cuda::OptionalCUDAGuard guard;
  if (device.is_cuda()) {
    at::globalContext().lazyInitDevice(c10::kCUDA);
    guard.set_device(device);
  }
  program_.emplace(std::move(concrete), toDeviceIndex(device), schedule);
}

bool Launcher::writesOverlap(const FusionArguments& arguments) const {
  if (written_.empty()) return false;
  c10::SmallVector<Extent, 16> extents;
  for (const at::Tensor* input : arguments.inputs) {
    extents.push_back({reinterpret_cast<uintptr_t>(input->const_data_ptr()), spannedBytes(*input)});
  }
  for (const int written : written_) extents[written].isWritten = true;
  return overlapsWritten(extents);
}

Tensors Launcher::run(FusionArguments& arguments) const {
  const bool onGpu = device_.is_cuda();
  c10::cuda::OptionalCUDAGuard guard;
  if (onGpu) guard.set_device(device_);
  c10::Allocator* allocator =
      onGpu ? c10::cuda::CUDACachingAllocator::get() : c10::GetCPUAllocator();
  const c10::DispatchKeySet keys(onGpu ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU);

  Tensors results;
  c10::SmallVector<void*, 8> outputs;
  for (const Allocation& output : outputs_) {
    at::Tensor& tensor = results.emplace_back();
    if (output.fresh) {
      tensor = at::detail::empty_strided_generic(output.layout.sizes, output.layout.strides,
                                                 allocator, keys, output.dtype);
    }
    outputs.push_back(output.fresh ? tensor.mutable_data_ptr() : nullptr);
  }

  for (const int written : written_) {
    c10::TensorImpl* tensor = arguments.inputs[written]->unsafeGetTensorImpl();
    const bool hasVersion =
        (!tensor->is_inference() || !c10::InferenceMode::is_enabled()) &&
        !c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::ADInplaceOrView);
    if (hasVersion && !contains(arguments.writtenUnseen, written)) tensor->bump_version();
    tensor->mutable_data();  // ends any copy-on-write sharing
  }
  c10::SmallVector<void*, 16> inputs;
  for (const at::Tensor* input : arguments.inputs) {
    inputs.push_back(const_cast<void*>(input->const_data_ptr()));
  }

  if (randomStreams_ > 0 && !arguments.random) {
    arguments.random = drawRandom(device_, randomStreams_, arguments.redraws);
  }
  const RandomState random = arguments.random ? arguments.random->state : RandomState{};

  if (!program_) {
    ++referenceRuns;
    reference::evaluate(settled_, {inputs, outputs, arguments.scalars, random.seed, random.offset});
    return results;
  }
  c10::DataPtr scratch;
  program_->run({
      .inputs = inputs,
      .outputs = outputs,
      .scalars = arguments.scalars,
      .allocateScratch =
          [&scratch, allocator](int64_t bytes) {
            scratch = allocator->allocate(bytes);
            return scratch.get();
          },
      .random = random,
      .stream = onGpu ? c10::cuda::getCurrentCUDAStream(device_.index()).stream() : nullptr,
      .deterministic = at::globalContext().deterministicAlgorithms(),
      .capturedScalars = arguments.capturedScalars,
  });
  return results;
}

}  // namespace braze::frontend
