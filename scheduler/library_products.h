#pragma once

#include <vector>

#include "csrc/ir/fusion.h"
#include "scheduler/device_description.h"

namespace braze {

/// Those of `sums`, the matrix products of a concrete Fusion, that are best left to cuBLAS: all
/// that Braze's kernels are not expected to win. Without them, the others may be judged
/// differently.
[[nodiscard]] std::vector<TensorId> productsForLibrary(const Fusion& concrete,
                                                       const std::vector<TensorId>& sums,
                                                       const DeviceDescription& device);

}  // namespace braze
