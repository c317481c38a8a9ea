#pragma once

#include "runtime/program.h"
#include "scheduler/tuning.h"

namespace braze {

/// Searches, unless there is a winner already, and stores and adopts what it finds. Whatever stops
/// it gives a warning, and leaves the Program as it was.
SearchResult tuneProgram(Program::State& program);

}  // namespace braze
