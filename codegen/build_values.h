#pragma once

#include "codegen/generalize_sizes.h"
#include "codegen/loops.h"
#include "codegen/value_graph.h"

namespace braze {

/// Pulls each output's index, as its loops give it, through the Fusion down to the inputs. A tensor
/// becomes one value for each different index at which it is needed.
[[nodiscard]] ValueGraph buildValues(const Schedule& schedule, const SymbolicSizes& sizes,
                                     Loops& loops);

}  // namespace braze
