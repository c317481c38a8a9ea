#pragma once

#include <vector>

#include "csrc/ir/fusion.h"
#include "scheduler/split_reductions.h"

namespace braze {

/// Settles the rounding of a concrete Fusion, simplifies it, and rewrites its reductions and scans
/// into forms that run faster. Those change only the order of sums.
[[nodiscard]] Fusion prepareForScheduling(const Fusion& concrete,
                                          LongReductions form = LongReductions::Whole);

/// The different results of that for `forms`, in their order, and then with padded sums.
[[nodiscard]] std::vector<Fusion> preparedForms(const Fusion& concrete,
                                                const std::vector<LongReductions>& forms);

}  // namespace braze
