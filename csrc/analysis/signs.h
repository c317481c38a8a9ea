#pragma once

#include <vector>

#include "csrc/ir/fusion.h"

namespace braze {

/// For each node, whether none of its elements can be below zero, however its operands are rounded.
[[nodiscard]] std::vector<bool> findNonNegative(const Fusion& fusion);

}  // namespace braze
