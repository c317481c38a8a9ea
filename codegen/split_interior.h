#pragma once

#include "codegen/kernel.h"
#include "codegen/loops.h"

namespace braze {

/// Where a register tile tests many guards against the holes of its splits, gives the warps that
/// have no hole a copy of the code without them. Leaves alone what threads must run together.
[[nodiscard]] Kernel splitInterior(Kernel kernel, const Loops& loops, bool onlyInLoops);

}  // namespace braze
