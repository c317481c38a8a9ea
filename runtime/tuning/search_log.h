#pragma once

#include <string>
#include <vector>

#include "scheduler/tuning.h"

namespace braze {

/// What BRAZE_DUMP=tuning prints: a line for the inputs, one for each trial and one for the winner.
[[nodiscard]] std::string describeSearch(const Fusion& concrete,
                                         const std::vector<Segmentation>& space,
                                         const SearchResult& result);

}  // namespace braze
