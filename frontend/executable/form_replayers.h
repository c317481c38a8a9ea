#pragma once

#include <vector>

#include "frontend/graph/routine.h"

namespace braze::frontend {

/// The same grouped routine with each run of instructions that may be replayed made one call of a
/// Replayer, in the blocks of what remains too. The `excluded` instructions end such a run.
[[nodiscard]] Routine formReplayers(Routine routine, const std::vector<int>& excluded = {},
                                    int depth = 0);

}  // namespace braze::frontend
