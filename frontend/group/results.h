#pragma once

#include <vector>

#include "frontend/aten/translator.h"
#include "frontend/call/launcher.h"
#include "frontend/call/signature.h"
#include "frontend/graph/routine.h"

namespace braze::frontend {

/// How a group's results are put together from its arguments and the outputs of its Fusion.
struct ResultRecipe {
  struct Part {
    enum class Kind : uint8_t { Constant, Argument, Tensor, List, Tuple };

    Kind kind;
    int index = 0;  ///< of the signature's leaf, or into `tensors`
    c10::IValue constant;
    std::vector<int> elements;  ///< earlier parts
    c10::TypePtr type;          ///< of a list's elements, or of a tuple
  };

  std::vector<aten::Delivery> tensors;
  std::vector<Part> parts;
  std::vector<int> results;  ///< parts

  /// Replaces the group's `parameters` arguments, at the top of `stack`, with its results.
  void deliver(const Signature& signature, const FusionArguments& arguments, const Tensors& outputs,
               int parameters, Stack& stack) const;
};

}  // namespace braze::frontend
