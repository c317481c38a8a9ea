#pragma once

#include <string>

#include "codegen/kernel.h"
#include "codegen/loops.h"

namespace braze {

/// Declares the array `name`, and sums the product `value` into it: a loop along the depth, in
/// which tensor cores multiply one stage of a circular buffer while the later ones are copied. If
/// the block takes tiles of the result in a serial loop, the copies run ahead into its next
/// iteration.
[[nodiscard]] Block multiplyTiles(const Value& value, const TileProduct& product,
                                  const std::string& name, Loops& loops, Kernel& kernel);

}  // namespace braze
