// Tilings in which each block computes one tile of a matrix product. Their bands are the result's
// columns, its rows, and the batch.
#pragma once

#include "scheduler/device_description.h"
#include "scheduler/tiling.h"

namespace braze {

/// The lanes of a warp, as tensor cores deal out their sums.
inline constexpr int64_t kLanesAlongColumns = 4;
inline constexpr int64_t kLanesAlongRows = 8;

inline bool hasTensorCores(const DeviceDescription& device, TensorCores cores) {
  return cores == TensorCores::Warpgroup ? device.architecture == 90 : device.architecture >= 80;
}

/// The Schedule of a Tiling that has a `product`.
void tileProduct(Schedule& schedule, const Work& work, const Tiling& tiling);

/// Its time, or infinity if it does not fit on the device.
[[nodiscard]] double productMicroseconds(const Work& work, const Tiling& tiling,
                                         const DeviceDescription& device);

}  // namespace braze
