#pragma once

#include "frontend/graph/routine.h"

namespace braze::frontend {

struct LoweredFx {
  Routine routine;
  /// For each register, a number or a tensor like the one that it will hold, or else None. The
  /// tensors have layouts and addresses, but no memory there.
  std::vector<c10::IValue> examples;
};

/// The Routine for an FX graph as python/braze/_fx.py encodes it. Values are numbered in order,
/// the graph's inputs first.
///
///     graph:   (inputs, (step, ...), (operand, ...), (example, ...))
///     step:    (operator, overload, (operand, ...), results); "unpack" takes apart a list, and
///              "constant" gives its literal tensor
///     operand: ("value", number) or ("literal", x) or ("list", (operand, ...)) or ("default",)
///     example: (number of a value, x) or (number of a value, dtype, device, sizes, strides,
///     offset)
[[nodiscard]] LoweredFx lowerFx(const c10::IValue& graph);

}  // namespace braze::frontend
