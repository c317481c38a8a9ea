#pragma once

#include <cstdint>
#include <vector>

#include "csrc/ir/fusion.h"

namespace braze {

/// The nodes of least total cost from which all the `needed` ones can be recomputed without an
/// input, a reduction or a scan. Of equal choices it takes the one that recomputes least.
[[nodiscard]] std::vector<TensorId> cheapestCut(const Fusion& fusion,
                                                const std::vector<bool>& needed,
                                                const std::vector<int64_t>& costs);

}  // namespace braze
