#pragma once

#include "frontend/graph/routine.h"

namespace braze::frontend {

/// The Routine for an FX graph as python/braze/_fx.py encodes it. Values are numbered in order,
/// the graph's inputs first.
///
///     graph:   (inputs, (step, ...), (operand, ...))
///     step:    (operator, overload, (operand, ...), results); "unpack" takes apart a list, and
///              "constant" gives its literal tensor
///     operand: ("value", number) or ("literal", x) or ("list", (operand, ...)) or ("default",)
[[nodiscard]] Routine lowerFx(const c10::IValue& graph);

}  // namespace braze::frontend
