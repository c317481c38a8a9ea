#pragma once

#include <cstdint>

#include "csrc/ir/fusion.h"

namespace braze {

/// How a long reduction may use the whole GPU.
enum class LongReductions : uint8_t {
  Whole,     ///< in one kernel, whose blocks wait for each other
  InChunks,  ///< as one reduction of each chunk, and another over the chunks
  InSlabs,   ///< likewise, with chunks for blocks that each take whole rows of the results
  InStrips,  ///< long rows are cut, if their columns are reduced too
};

/// Makes two stages of the reductions and scans that gain by it in `form`.
[[nodiscard]] Fusion splitReductions(const Fusion& fusion, LongReductions form);

}  // namespace braze
