#pragma once

#include "csrc/ir/fusion.h"

namespace braze {

/// Whether the concrete `fusion` should get kernels for its exact sizes: it is large enough for
/// that to pay, and one of the first two such of its form. Where sizes keep changing, the later
/// ones share the kernels of their size class.
[[nodiscard]] bool claimExactKernels(const Fusion& fusion);

}  // namespace braze
