#pragma once

#include <vector>

#include "frontend/graph/routine.h"

namespace braze::frontend {

/// Instructions that run one after another, as one group or each by itself.
struct Phase {
  bool fused;
  std::vector<int> instructions;
};

/// An order of the routine's instructions that gathers those that Braze translates into few groups.
/// It looks at operators alone, keeps the order of all effects, and takes near-linear time.
[[nodiscard]] std::vector<Phase> arrangeInPhases(const Routine& routine);

}  // namespace braze::frontend
