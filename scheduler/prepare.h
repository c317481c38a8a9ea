#pragma once

#include <cstdint>
#include <vector>

#include "csrc/ir/fusion.h"

namespace braze {

/// How a reduction to few results may use the whole GPU.
enum class LongReductions : uint8_t {
  Whole,     ///< in one kernel, whose blocks wait for each other
  InChunks,  ///< as one reduction of each chunk, and another over the chunks
  InSlabs,   ///< likewise, with chunks for blocks that each take whole rows of the results
  InStrips,  ///< long rows are cut, if their columns are reduced too
};

/// Settles the rounding of a concrete Fusion, simplifies it, and rewrites its reductions and scans
/// into forms that run faster. Those change only the order of sums.
[[nodiscard]] Fusion prepareForScheduling(const Fusion& concrete,
                                          LongReductions form = LongReductions::Whole);

/// The different results of that for `forms`, in their order, and then with padded sums.
[[nodiscard]] std::vector<Fusion> preparedForms(const Fusion& concrete,
                                                const std::vector<LongReductions>& forms);

}  // namespace braze
