#pragma once

#include <functional>
#include <vector>

#include "frontend/graph/phases.h"
#include "frontend/graph/routine.h"

namespace braze::frontend {

/// Rearranges `routine` in the order of `phases`, and makes each fused one a single instruction.
/// `makeCall` is given that instruction, with its inputs and outputs, and the routine to call.
[[nodiscard]] Routine outline(Routine routine, const std::vector<Phase>& phases,
                              const std::function<void(Instruction&, Routine)>& makeCall);

}  // namespace braze::frontend
