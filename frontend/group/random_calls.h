#pragma once

#include "frontend/graph/routine.h"

namespace braze::frontend {

/// Makes the routine's random operators draw Braze's numbers also where they run one by one.
/// Whether a group takes an operator may depend on the grad mode, which checkpointing switches
/// between a call and its recomputation; the operator's mask must not.
void drawAsKernelsDo(Routine& routine);

}  // namespace braze::frontend
