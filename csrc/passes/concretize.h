#pragma once

#include <span>

#include "csrc/ir/fusion.h"

namespace braze {

/// The Fusion for arguments of these layouts: every extent and stride a constant, and axes of
/// extent 1 or stride 0 broadcast. Tensors keep their ids. Throws Error if the arguments do not
/// fit.
[[nodiscard]] Fusion concretize(const Fusion& fusion, std::span<const TensorLayout> inputs);

}  // namespace braze
