#pragma once

#include "frontend/graph/routine.h"

namespace braze::frontend {

/// The same routine with each run of instructions that Braze translates made one call of a Group,
/// in the blocks of what remains too. `depth` is handed to those groups.
[[nodiscard]] Routine formGroups(Routine routine, int depth = 0);

/// Keeps `instruction` out of all groups.
void makeOpaque(Instruction& instruction, const std::string& reason);

}  // namespace braze::frontend
