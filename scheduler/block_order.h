#pragma once

#include "scheduler/plan.h"

namespace braze {

/// Reverses the blocks of every second large kernel, so that each starts on what the one before
/// left in L2. The first is reversed, since PyTorch's kernels run from front to back.
[[nodiscard]] Plan alternateBlockOrder(Plan plan);

}  // namespace braze
