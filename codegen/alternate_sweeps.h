#pragma once

#include "codegen/kernel.h"
#include "codegen/loops.h"

namespace braze {

/// Runs every second pass of one serial loop backward, so that it starts on what the pass before
/// left in the caches. Leaves alone a kernel whose iterations hand values on.
[[nodiscard]] Kernel alternateSweeps(Kernel kernel, const ValueGraph& graph, const Loops& loops);

}  // namespace braze
