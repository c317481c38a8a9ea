// Results that a thread cannot store as vectors, since their rows are misaligned or run along the
// other side of its tile. They pass through shared memory, where the block deals its tile out
// again, so that neighbouring threads store neighbouring elements.
#pragma once

#include <optional>
#include <vector>

#include "scheduler/tiling.h"

namespace braze {

struct StagedStore {
  int band;       ///< along which the result is dense
  int64_t width;  ///< of one store
  bool isFlat;    ///< a block has whole rows that follow each other, so a store may span two
};

/// Nothing unless the Tiling stages its stores, and that can help `access`.
[[nodiscard]] std::optional<StagedStore> stagedStoreFor(const Work& work, const Tiling& tiling,
                                                        const Access& access);

/// A copy that stages its stores, of each of `tilings` in which that may help a large result.
[[nodiscard]] std::vector<Tiling> withStagedStores(const Work& work, std::vector<Tiling> tilings);

/// Gives `output` its loops, and a copy in shared memory that has those of the Tiling.
void stageStore(Schedule& schedule, const Work& work, const Tiling& tiling, StagedStore store,
                TensorId output);

}  // namespace braze
