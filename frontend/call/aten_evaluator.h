#pragma once

#include "frontend/call/launcher.h"

namespace braze::frontend {

/// Computes a concrete Fusion that overwrites nothing with PyTorch's operators, one for each node.
/// It so takes any tensors that those take, and autograd and `vmap` see through it. A backward pass
/// falls back to this, since what PyTorch's own would need was never saved.
[[nodiscard]] Tensors evaluateWithAten(const Fusion& fusion, const FusionArguments& arguments,
                                       c10::Device device);

}  // namespace braze::frontend
