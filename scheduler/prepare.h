#pragma once

#include "csrc/ir/fusion.h"

namespace braze {

/// Settles the rounding of a concrete Fusion, simplifies it, and rewrites its reductions and scans
/// into forms that run faster. Those change only the order of sums.
[[nodiscard]] Fusion prepareForScheduling(const Fusion& concrete);

}  // namespace braze
