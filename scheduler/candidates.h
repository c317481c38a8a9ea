#pragma once

#include <memory>
#include <string>
#include <vector>

#include "scheduler/strategies/strategy.h"

namespace braze {

struct RankedTiling {
  std::shared_ptr<const Work> work;
  Tiling tiling;
  double microseconds;
};

struct Ranking {
  std::vector<RankedTiling> tilings;  ///< the fastest by the cost model first
  std::string declined;               ///< what each strategy that had none said
};

/// What all strategies propose for running the concrete `fusion` as one kernel.
[[nodiscard]] Ranking rankTilings(const Fusion& fusion, const DeviceDescription& device,
                                  Sizes sizes);

}  // namespace braze
