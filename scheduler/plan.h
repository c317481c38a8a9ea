#pragma once

#include <cstdint>
#include <vector>

#include "csrc/ir/fusion.h"
#include "scheduler/device_description.h"
#include "scheduler/schedule.h"

namespace braze {

/// Memory of one call.
struct BufferRef {
  enum class Kind : uint8_t { Input, Output, Scratch };

  Kind kind;
  int index;  ///< into the whole Fusion's inputs or outputs
  int64_t byteOffset = 0;

  bool operator==(const BufferRef&) const = default;
};

/// One kernel of a Plan. `schedule.fusion()` is a concrete Fusion in its own right.
struct Segment {
  Schedule schedule;
  std::vector<BufferRef> inputs;
  std::vector<BufferRef> outputs;  ///< an output that overwrites an input refers to that Input
  std::vector<int> scalars;        ///< positions in the whole Fusion's scalars
};

/// The kernels that compute a concrete Fusion, in launch order. There are none if all outputs are
/// empty. Values that pass between them live in one scratch allocation.
struct Plan {
  std::vector<Segment> segments;
  int64_t scratchBytes = 0;
};

/// The positions among a segment's inputs of those that are complete while the segment before it
/// runs. The first segment has none, since any kernel may come before it.
[[nodiscard]] std::vector<int> settledInputs(const Plan& plan, int segment);

/// The cost model's first choice.
[[nodiscard]] Plan choosePlan(const Fusion& concrete, const DeviceDescription& device,
                              Sizes sizes = Sizes::Class);

/// The plain multi-pass form: a kernel for each reduction and output, and no block that waits for
/// another. It computes the same values as every other Plan, but for the order of sums.
[[nodiscard]] Plan plainPlan(const Fusion& concrete, const DeviceDescription& device);

/// The different segmentations that are worth timing, for exact sizes, `choosePlan`'s first.
[[nodiscard]] std::vector<Plan> candidatePlans(const Fusion& concrete,
                                               const DeviceDescription& device);

/// The schedules worth timing for the Fusion of one Segment, best first by the cost model.
[[nodiscard]] std::vector<Schedule> candidateSchedules(const Fusion& segment,
                                                       const DeviceDescription& device);

/// The Plan of one kernel that a hand-written schedule gives for the concrete form of its Fusion.
[[nodiscard]] Plan planFromSchedule(const Fusion& concrete, const Schedule& schedule);

}  // namespace braze
