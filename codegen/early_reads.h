#pragma once

#include <vector>

#include "codegen/loops.h"
#include "codegen/value_graph.h"

namespace braze {

/// The reads that a small kernel starts while the one in front of it still runs: those that need
/// nothing but `settledInputs`, the widest-ranging first, as far as a few registers hold them.
[[nodiscard]] std::vector<ValueId> earlyReads(const ValueGraph& graph, const Loops& loops,
                                              const std::vector<int>& settledInputs);

}  // namespace braze
