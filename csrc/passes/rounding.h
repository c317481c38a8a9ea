#pragma once

#include "csrc/ir/fusion.h"

namespace braze {

/// Fixes the arithmetic, so that a value has the same bits under every plan: drops the roundings to
/// half types that need not be kept, contracts multiplies and adds, and allows cheaper formulas where
/// the result ends in a half type. Tensors keep their ids. docs/numerics.md has the rule.
[[nodiscard]] Fusion settleRounding(const Fusion& fusion);

}  // namespace braze
