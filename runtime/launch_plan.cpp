#include "runtime/launch_plan.h"

#include <array>
#include <bit>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "csrc/ir/number.h"
#include "runtime/faults.h"
#include "runtime/stats.h"

namespace braze {
namespace {

/// As many as the 4 KB that every GPU takes can hold of 32-bit values.
constexpr size_t kMaxParameters = 1024;
constexpr int64_t kBytesOfLongKernel = 20'000'000;

KernelCodes codesOf(const LoweredPlan& plan) {
  return mapped(plan.kernels, [](const LoweredKernel& kernel) { return &kernel.code; });
}

bool writesInput(const LoweredKernel& kernel) {
  return std::any_of(kernel.shape.regions.begin(), kernel.shape.regions.end(), [&](Region region) {
    return region.use != Region::Use::Read &&
           kernel.bindings[region.parameter].source == Binding::Source::Input;
  });
}

/// Spread blocks keep the next kernel from starting beside them, which only a long plan can afford.
bool isLong(const LoweredPlan& plan) {
  return anyOf(plan.kernels, [](const LoweredKernel& kernel) {
    int64_t bytes = 0;
    for (const Region& region : kernel.shape.regions) bytes += region.bytes;
    return bytes >= kBytesOfLongKernel;
  });
}

uint64_t wordFor(const Binding& binding, const CallArguments& call, void* scratch) {
  const auto offset = [&](void* base) { return reinterpret_cast<uint64_t>(base) + binding.value; };
  switch (binding.source) {
    case Binding::Source::Input: return offset(call.inputs[binding.index]);
    case Binding::Source::Output: return offset(call.outputs[binding.index]);
    case Binding::Source::Scratch: return offset(scratch);
    case Binding::Source::Scalar: return encodeScalar(call.scalars[binding.index], binding.dtype);
    default: return binding.value;
  }
}

}  // namespace

uint64_t encodeScalar(const Number& number, DataType dtype) {
  switch (dtype) {
    case DataType::Float32: return std::bit_cast<uint32_t>(numberAs<float>(number));
    case DataType::Float64: return std::bit_cast<uint64_t>(numberAs<double>(number));
    case DataType::Bool: return numberAs<bool>(number) ? 1 : 0;
    default: return numberAs<int64_t>(number);
  }
}

LaunchPlan::LaunchPlan(const LoweredPlan& plan, Device& device) : scratchBytes_(plan.scratchBytes) {
  passFaultPoint(FaultPoint::Compile);
  const std::vector<BuiltKernel> built = device.kernels(codesOf(plan));
  passFaultPoint(FaultPoint::Load);
  const bool spreads = isLong(plan);
  bool written = false;
  for (size_t i = 0; i < built.size(); ++i) {
    const LoweredKernel& lowered = plan.kernels[i];
    if (!built[i].kernel) fail<InternalError>("{}: {}", lowered.code.name, built[i].error);
    fits_ = fits_ && lowered.bindings.size() <= kMaxParameters &&
            built[i].kernel->prepare(lowered.shape);
    const LaunchShape shape =
        fits_ && spreads ? built[i].kernel->spread(lowered.shape) : lowered.shape;
    launches_.push_back({built[i].kernel, shape, lowered.bindings, written});
    written = written || writesInput(lowered);
  }
}

bool LaunchPlan::Launch::start(const CallArguments& call, void* scratch) const {
  std::array<uint64_t, kMaxParameters> words;
  std::array<void*, kMaxParameters> arguments;
  size_t position = 0;
  for (const Binding& binding : bindings) {
    words[position] = wordFor(binding, call, scratch);
    arguments[position] = binding.source == Binding::Source::Random
                              ? static_cast<void*>(const_cast<RandomState*>(&call.random))
                              : &words[position];
    ++position;
  }
  return kernel->launch(shape, arguments.data(), call.stream);
}

bool LaunchPlan::run(const CallArguments& call) const {
  passFaultPoint(FaultPoint::Launch);
  void* scratch = scratchBytes_ > 0 ? call.allocateScratch(scratchBytes_) : nullptr;
  for (const Launch& launch : launches_) {
    try {
      if (launch.start(call, scratch)) continue;
    } catch (const InternalError& error) {
      if (launch.followsWrite) throw PartialCallError(error.what());
      throw;
    }
    check<PartialCallError>(!launch.followsWrite, "the driver refused a cooperative launch");
    return false;
  }
  if (call.capturedScalars != nullptr) {
    *call.capturedScalars = scalarParameters();
  } else {
    increment(Counter::Launches, count(launches_));
  }
  return true;
}

std::vector<ScalarParameter> LaunchPlan::scalarParameters() const {
  std::vector<ScalarParameter> found;
  for (int kernel = 0; kernel < count(launches_); ++kernel) {
    for (int parameter = 0; parameter < count(launches_[kernel].bindings); ++parameter) {
      const Binding& binding = launches_[kernel].bindings[parameter];
      if (binding.source == Binding::Source::Scalar)
        found.push_back({kernel, parameter, binding.index, binding.dtype});
    }
  }
  return found;
}

void buildKernels(const std::vector<LoweredPlan>& plans, Device& device) {
  KernelCodes codes;
  for (const LoweredPlan& plan : plans) append(codes, codesOf(plan));
  device.kernels(codes);
}

}  // namespace braze
