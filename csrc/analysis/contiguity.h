#pragma once

#include <span>
#include <vector>

#include "csrc/ir/node.h"

namespace braze {

/// The axes that occupy memory, outermost first: not those that are reduced, of extent 1, or of
/// stride 0. `strides` has an entry for each axis that is not reduced; all are constants.
[[nodiscard]] std::vector<int> allocationDomain(std::span<const IterDomain> logical,
                                                const Shape& strides);

/// The allocation domain, cut wherever an axis is not contiguous with the next. The axes of one run
/// are addressed as a single axis.
[[nodiscard]] std::vector<std::vector<int>> contiguousRuns(std::span<const IterDomain> logical,
                                                           const Shape& strides);

/// One more than the largest offset, in elements.
[[nodiscard]] int64_t spanOf(const std::vector<int64_t>& sizes,
                             const std::vector<int64_t>& strides);

}  // namespace braze
