#pragma once

#include "frontend/graph/routine.h"

namespace braze::frontend {

struct LoweredFx {
  Routine routine;
  /// For each register, a number or a tensor like the one that it will hold, or else None. The
  /// tensors have layouts and addresses, but no memory there.
  std::vector<c10::IValue> examples;
};

/// Calls a Python function with the `arguments` at the top of the stack, and pushes each element of
/// the tuple that it returns. The extension has the one such function.
using PythonCaller = void (*)(void* function, Stack& stack, size_t arguments);

/// The Routine for an FX graph as python/braze/_compile/encoder.py encodes it. Values are numbered
/// in order, the graph's inputs first.
///
///     graph:   (inputs, (step, ...), (operand, ...), (example, ...), address of the PythonCaller)
///     step:    (kind, (operand, ...), number of results, ...), where the kind and the rest are
///              "operator", name, overload, whether it is pinned, whether PyTorch is to run it
///              "number", name, address of a Python function that works on numbers alone
///              "python", name, address of any other, which may write to tensors
///              "context", name, address of one that changes the thread's state
///              "unpack", which takes apart a list; or "constant", which gives its literal tensor
///     operand: ("value", number) or ("literal", x) or ("list", (operand, ...)) or ("default",)
///     example: (number of a value, x) or (number of a value, dtype, device, sizes, strides,
///              offset)
[[nodiscard]] LoweredFx lowerFx(const c10::IValue& graph);

}  // namespace braze::frontend
