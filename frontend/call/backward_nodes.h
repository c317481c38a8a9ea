#pragma once

#include <memory>

#include "frontend/call/derivative.h"

namespace braze::frontend {

/// Gives `outputs`, which the forward Fusion of `derivative` made of `arguments`, their history.
void attachBackward(const std::shared_ptr<Derivative>& derivative, const FusionArguments& arguments,
                    const Tensors& outputs);

}  // namespace braze::frontend
