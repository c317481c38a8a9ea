// Rewrites of reductions and scans into forms that run faster. They change only the order of sums.
#pragma once

#include "csrc/ir/fusion.h"

namespace braze {

/// Makes one online reduction of `m = max(x)` and `sum(exp(x - m))`.
[[nodiscard]] Fusion joinSumsOfExponentials(const Fusion& fusion);

/// Where a reduction takes a short run of memory from each of many rows, as a group norm in
/// channels-last does, reduces over the rows first, with whole vectors, and then over the run.
[[nodiscard]] Fusion splitInterleavedReductions(const Fusion& fusion);

/// Cuts a few long scans into many short ones, each of which starts from the totals before it.
[[nodiscard]] Fusion splitLongScans(const Fusion& fusion);

}  // namespace braze
