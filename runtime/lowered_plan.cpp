#include "runtime/lowered_plan.h"

#include "codegen/generate.h"
#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "runtime/system/parallel.h"
#include "scheduler/plan.h"

namespace braze {
namespace {

constexpr int64_t kWorkspaceAlignment = 256;

int64_t distinctBytes(const TensorLayout& layout) {
  int64_t bytes = sizeOf(layout.dtype);
  for (size_t axis = 0; axis < layout.sizes.size(); ++axis) {
    if (layout.strides[axis] != 0) bytes *= layout.sizes[axis];
  }
  return std::min(bytes, spannedBytes(layout));
}

Binding bindingOf(const BufferRef& buffer) {
  switch (buffer.kind) {
    case BufferRef::Kind::Input: return {Binding::Source::Input, buffer.index, buffer.byteOffset};
    case BufferRef::Kind::Output: return {Binding::Source::Output, buffer.index, buffer.byteOffset};
    default: return {Binding::Source::Scratch, 0, buffer.byteOffset};
  }
}

Region::Use useOfInput(const Fusion& fusion, int input) {
  const auto writes = [&](const Output& output) {
    return output.overwrites == fusion.inputs()[input];
  };
  return anyOf(fusion.outputs(), writes) ? Region::Use::Update : Region::Use::Read;
}

Region::Use useOfOutput(const Segment& segment, int output) {
  const Fusion& fusion = segment.schedule.fusion();
  const TensorLayout layout = fusion.outputLayout(output);
  // The gaps of a strided output belong to something else.
  const bool fresh = segment.outputs[output].kind != BufferRef::Kind::Input &&
                     fusion.outputs()[output].overwrites == kNoTensor &&
                     distinctBytes(layout) == spannedBytes(layout);
  return fresh ? Region::Use::Fresh : Region::Use::Update;
}

LoweredKernel bind(const Segment& segment, GeneratedKernel kernel, int64_t workspaceOffset) {
  const Fusion& fusion = segment.schedule.fusion();
  LoweredKernel result{.code = {std::move(kernel.name), std::move(kernel.source)},
                       .shape = {kernel.blocks, kernel.threads, kernel.clusterBlocks,
                                 kernel.cooperative, kernel.sharedBytes}};
  const auto add = [&](const Binding& binding, int bytes) {
    result.bindings.push_back(binding);
    result.code.parameterBytes.push_back(bytes);
  };
  const auto addPointer = [&](const Binding& binding, int64_t bytes, Region::Use use) {
    result.shape.regions.push_back({count(result.bindings), bytes, use});
    add(binding, sizeof(void*));
  };

  using enum KernelParameter::Kind;
  for (const auto& [kind, index, bytes, value] : kernel.parameters) {
    switch (kind) {
      case Input:
        addPointer(bindingOf(segment.inputs[index]), spannedBytes(fusion.inputLayout(index)),
                   useOfInput(fusion, index));
        break;
      case Output:
        addPointer(bindingOf(segment.outputs[index]), spannedBytes(fusion.outputLayout(index)),
                   useOfOutput(segment, index));
        break;
      case Workspace:
        addPointer({Binding::Source::Scratch, 0, workspaceOffset}, kernel.workspaceBytes,
                   Region::Use::Fresh);
        break;
      case Scalar: {
        const DataType dtype = fusion[fusion.scalars()[index]].dtype;
        add({Binding::Source::Scalar, segment.scalars[index], 0, dtype}, sizeOf(dtype));
        break;
      }
      case Map: {
        TensorMap& map = result.shape.tensorMaps.emplace_back(kernel.tensorMaps[index]);
        map.parameter = count(result.bindings);
        BufferRef start = segment.inputs[map.input];
        start.byteOffset += map.byteOffset;
        add(bindingOf(start), TensorMap::kBytes);
        break;
      }
      case Random: add({Binding::Source::Random}, sizeof(RandomState)); break;
      case Fixed: add({Binding::Source::Fixed, 0, value}, bytes); break;
    }
  }
  return result;
}

}  // namespace

std::vector<GeneratedKernel> generateKernels(const Plan& plan, const DeviceDescription& device) {
  std::vector<GeneratedKernel> kernels(plan.segments.size());
  parallelFor(count(kernels), [&](int i) {
    kernels[i] = generateKernel(plan.segments[i].schedule, device, settledInputs(plan, i));
  });
  return kernels;
}

LoweredPlan lowerPlan(const Plan& plan, const DeviceDescription& device) {
  return bindPlan(plan, generateKernels(plan, device));
}

LoweredPlan bindPlan(const Plan& plan, std::vector<GeneratedKernel> kernels) {
  // A kernel ends before the next one touches memory, so all share one workspace.
  const int64_t workspaceOffset = roundUp(plan.scratchBytes, kWorkspaceAlignment);
  LoweredPlan result{.scratchBytes = plan.scratchBytes};
  for (size_t i = 0; i < kernels.size(); ++i) {
    if (const int64_t bytes = kernels[i].workspaceBytes; bytes > 0) {
      result.scratchBytes = std::max(result.scratchBytes, workspaceOffset + bytes);
    }
    result.kernels.push_back(bind(plan.segments[i], std::move(kernels[i]), workspaceOffset));
  }
  return result;
}

int64_t spannedBytes(const TensorLayout& layout) {
  int64_t last = 0;
  for (size_t axis = 0; axis < layout.sizes.size(); ++axis) {
    if (layout.sizes[axis] == 0) return 0;
    last += (layout.sizes[axis] - 1) * layout.strides[axis];
  }
  return (last + 1) * sizeOf(layout.dtype);
}

int64_t bytesMoved(const Fusion& concrete) {
  int64_t bytes = 0;
  for (int i = 0; i < count(concrete.inputs()); ++i)
    bytes += distinctBytes(concrete.inputLayout(i));
  for (int i = 0; i < count(concrete.outputs()); ++i)
    bytes += distinctBytes(concrete.outputLayout(i));
  return bytes;
}

}  // namespace braze
