#pragma once

#include "scheduler/cost_coefficients.h"
#include "scheduler/device_description.h"
#include "scheduler/tiling.h"

namespace braze {

/// The microseconds of one kernel: its launch, and the slowest of memory, caches, instruction issue
/// and the latency of its waves of blocks; infinite if it cannot run. docs/scheduling.md describes
/// the model.
[[nodiscard]] double estimate(const Work& work, const Tiling& tiling, Sizes sizes,
                              const DeviceDescription& device,
                              const CostCoefficients& coefficients = {});

}  // namespace braze
