#pragma once

#include <vector>

#include "scheduler/schedule.h"

namespace braze {

/// The loops of a stage that are, or are not, reduced: positions in `Schedule::axes()`.
[[nodiscard]] std::vector<int> loopAxes(const Schedule& schedule, const Stage& stage, bool reduced);
/// Likewise its logical axes.
[[nodiscard]] std::vector<int> logicalAxes(const Schedule& schedule, TensorId tensor, bool reduced);

/// The loops of a tensor in shared memory, and the shape of its buffer.
struct TileAxes {
  std::vector<int> selecting;  ///< the loops that say which tile is held
  std::vector<int> filling;    ///< the loops that run over it
  /// `filling` with the splits and merges among them undone, so that the buffer has no holes.
  std::vector<int> stored;
};

[[nodiscard]] TileAxes tileAxes(const Schedule& schedule, const Stage& stage);

/// The axis of `tensor` that is split and merged as `axis` of a tensor of its shape is, or -1.
[[nodiscard]] int counterpartOf(const Schedule& schedule, int axis, TensorId tensor);

}  // namespace braze
