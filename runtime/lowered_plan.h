#pragma once

#include <cstdint>
#include <vector>

#include "csrc/ir/data_type.h"
#include "runtime/kernel.h"

namespace braze {

class Fusion;
struct DeviceDescription;
struct GeneratedKernel;
struct Plan;
struct TensorLayout;

/// Where the value of one kernel parameter comes from in a call.
struct Binding {
  enum class Source : uint8_t { Input, Output, Scratch, Scalar, Random, Fixed };

  Source source;
  int index = 0;                     ///< into the call's inputs, outputs or scalars
  int64_t value = 0;                 ///< the fixed value, or a pointer's offset in bytes
  DataType dtype = DataType::Int64;  ///< of a scalar
};

struct LoweredKernel {
  KernelCode code;
  LaunchShape shape;
  std::vector<Binding> bindings;
};

/// A Plan as source text and plain numbers: what the tuning worker is sent, and all that a launch
/// needs.
struct LoweredPlan {
  std::vector<LoweredKernel> kernels;
  int64_t scratchBytes = 0;  ///< the Plan's, and after them the kernels' workspace
};

/// Generates the kernel of each segment, in parallel. Throws ScheduleError if one cannot be.
[[nodiscard]] std::vector<GeneratedKernel> generateKernels(const Plan& plan,
                                                           const DeviceDescription& device);
/// Connects the parameters of those kernels to the arguments of a call.
[[nodiscard]] LoweredPlan bindPlan(const Plan& plan, std::vector<GeneratedKernel> kernels);
/// Both steps.
[[nodiscard]] LoweredPlan lowerPlan(const Plan& plan, const DeviceDescription& device);

/// From the first element to the end of the last.
[[nodiscard]] int64_t spannedBytes(const TensorLayout& layout);
/// Of the inputs and outputs, each element counted once.
[[nodiscard]] int64_t bytesMoved(const Fusion& concrete);

}  // namespace braze
