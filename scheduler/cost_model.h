#pragma once

#include "scheduler/cost_coefficients.h"
#include "scheduler/device_description.h"
#include "scheduler/tiling.h"

namespace braze {

struct Estimate {
  double microseconds;  ///< infinite if the kernel cannot run
  double registers;     ///< that one thread needs
};

/// The time of one kernel: its launch, and the slowest of memory, caches, instruction issue and the
/// latency of its waves of blocks. docs/scheduling.md describes the model.
[[nodiscard]] Estimate estimate(const Work& work, const Tiling& tiling, Sizes sizes,
                                const DeviceDescription& device,
                                const CostCoefficients& coefficients = {});

}  // namespace braze
