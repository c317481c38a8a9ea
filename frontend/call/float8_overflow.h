#pragma once

#include "csrc/ir/fusion.h"

namespace braze::frontend {

/// Braze's cast to float8_e4m3 makes NaN of what is too large. Newer versions of PyTorch give the
/// largest number, so under those each such cast is given a clamp.
[[nodiscard]] Fusion withEagersFloat8Overflow(Fusion fusion);

}  // namespace braze::frontend
