#pragma once

#include "frontend/graph/routine.h"
#include "frontend/group/group.h"

namespace braze::frontend {

/// The same routine with each run of instructions that Braze translates made one call of a Group,
/// in the blocks of what remains too.
[[nodiscard]] Routine formGroups(Routine routine, GroupOptions options = {});

/// Keeps `instruction` out of all groups.
void makeOpaque(Instruction& instruction, const std::string& reason);

}  // namespace braze::frontend
