#pragma once

#include "codegen/kernel.h"
#include "codegen/loops.h"

namespace braze {

/// Puts a barrier between each write to shared memory and the reads of it, and between the
/// iterations of a loop that writes it again. Changes no index.
[[nodiscard]] Kernel insertBarriers(Kernel kernel, const Loops& loops);

}  // namespace braze
