#pragma once

#include "frontend/graph/routine.h"

namespace braze::frontend {

/// What the Python extension calls: a fused TorchScript function or an FX graph.
struct Callee : torch::CustomClassHolder {
  BoxedCall run;
  const c10::FunctionSchema* schema = nullptr;  ///< of a function
  Stack bound;                                  ///< its first arguments
};

}  // namespace braze::frontend
