#pragma once

#include "csrc/ir/fusion.h"

namespace braze {

/// Where the terms of a sum come from slices that leave out a little of a summed axis, as the
/// differences of neighbours do, pads them with zeros to that axis's length. The sum then walks the
/// sliced tensor in whole vectors, and in one loop with the other sums over it.
[[nodiscard]] Fusion padSumsOverSlices(const Fusion& fusion);

}  // namespace braze
