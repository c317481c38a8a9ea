#pragma once

#include "codegen/kernel.h"
#include "codegen/loops.h"
#include "codegen/value_graph.h"

namespace braze {

/// Orders the values into loops. Each goes in the outermost serial loop that it can, a whole
/// register tile is loaded before any of it is used, and independent reductions and writes share
/// their loops.
/// Only the `early` reads come before the wait for the kernel in front.
[[nodiscard]] Kernel placeValues(const ValueGraph& graph, Loops& loops, const Schedule& schedule,
                                 const std::vector<ValueId>& early);

}  // namespace braze
