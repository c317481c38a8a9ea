#pragma once

#include <vector>

#include "frontend/aten/translator.h"
#include "frontend/call/assembly.h"
#include "frontend/call/launcher.h"
#include "frontend/call/signature.h"
#include "frontend/graph/routine.h"

namespace braze::frontend {

/// How a group's results are put together from its arguments and the outputs of its Fusion.
struct ResultRecipe {
  std::vector<aten::Delivery> tensors;
  Assembly assembly;

  /// Replaces the group's `parameters` arguments, at the top of `stack`, with its results.
  void deliver(const Signature& signature, const FusionArguments& arguments, const Tensors& outputs,
               int parameters, Stack& stack) const;
};

}  // namespace braze::frontend
