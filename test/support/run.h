// Runs concrete Fusions on host buffers: on the first GPU if there is one, and else on the
// emulator.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "runtime/program.h"
#include "scheduler/plan.h"

namespace braze::test {

/// The memory of a tensor from its first element to its last, as its strides lay it out.
using Bytes = std::vector<std::byte>;

[[nodiscard]] DeviceIndex device();
[[nodiscard]] const DeviceDescription& deviceDescription();

struct Job {
  Fusion fusion;
  std::vector<Bytes> inputs;  ///< each is placed at no more than the alignment that it states
  std::vector<Number> scalars;
  std::optional<Plan> plan;  ///< `choosePlan`'s if absent; see also `planFromSchedule`
  RandomState random;
};

struct JobResult {
  std::vector<Bytes> outputs;  ///< for one that overwrites an input, that input afterwards
  std::vector<GeneratedKernel> kernels;
  std::string error;  ///< why it could not be planned, compiled or run; empty if it ran
};

/// Compiles the kernels of all jobs together, which is far quicker than one by one.
[[nodiscard]] std::vector<JobResult> runAll(const std::vector<Job>& jobs);
/// The outputs of one job. Throws what planning, compiling or running throws.
[[nodiscard]] std::vector<Bytes> run(const Job& job);

/// NVRTC's complaints about `kernel` for sm_`architecture`; empty if it gives a cubin.
[[nodiscard]] std::string nvrtcErrors(const GeneratedKernel& kernel, int architecture);

}  // namespace braze::test
