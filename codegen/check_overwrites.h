#pragma once

#include "codegen/loops.h"
#include "codegen/value_graph.h"

namespace braze {

/// Whether `write` stores over an input.
[[nodiscard]] bool overwritesInput(const ValueGraph& graph, ValueId write);

/// Throws ScheduleError unless every element of a written input is read only by the thread that
/// writes it, in the iteration that writes it. `placeValues` then puts those reads first.
void checkOverwrites(const ValueGraph& graph, const Loops& loops);

}  // namespace braze
