#pragma once

#include "scheduler/strategies/strategy.h"

namespace braze {

/// For each of `tilings` whose passes load much of their inputs again, a copy that keeps them in
/// shared memory. A grid keeps as much as fits, and leaves the rest to L2. A long single pass of
/// few blocks gets a ring.
[[nodiscard]] std::vector<Tiling> withStashes(const Problem& problem,
                                              const std::vector<Tiling>& tilings);

}  // namespace braze
