#pragma once

#include <functional>
#include <vector>

#include "scheduler/extract.h"

namespace braze {

/// The time of one kernel for these roots; infinite if there is no such kernel.
using KernelCost = std::function<double(const std::vector<int>& roots)>;

/// Deals the roots out to kernels, in launch order. Two kernels become one where that takes less
/// than `eagerness` times as long as both: first producers with their users, then kernels that read
/// the same tensor, then neighbours.
[[nodiscard]] std::vector<std::vector<int>> segment(const RootedFusion& rooted,
                                                    const Extractor& extractor,
                                                    const KernelCost& cost, double eagerness);

}  // namespace braze
