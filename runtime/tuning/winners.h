// Tuning winners in the disk cache, by Fusion, kind of device and compiler.
#pragma once

#include <optional>

#include "runtime/device.h"
#include "runtime/lowered_plan.h"
#include "scheduler/plan.h"

namespace braze {

struct Winner {
  Plan plan;
  LoweredPlan lowered;
};

void storeWinner(const Fusion& concrete, const Device& device, const Winner& winner);

/// Only one that still lowers to the very kernels that passed.
[[nodiscard]] std::optional<Winner> loadWinner(const Fusion& concrete, const Device& device);

}  // namespace braze
