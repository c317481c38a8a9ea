#pragma once

#include "csrc/ir/fusion.h"

namespace braze {

/// Fixes the arithmetic, so that a value has the same bits under every plan: drops the roundings to
/// half types that need not be kept, contracts multiplies and adds, and allows cheaper formulas
/// where the result ends in a half type. Tensors keep their ids. docs/numerics.md has the rule.
/// Settling again, even with further outputs, changes no value.
///
/// All that depends on how a value is used. So a value that two Fusions compute, as a forward pass
/// and its backward do, is pinned in both: `pin(x)` is settled as if `x` were stored and not used.
[[nodiscard]] Fusion settleArithmetic(const Fusion& fusion);

/// `settleArithmetic`, after which no node reads one that does nothing: an annotation, a dropped
/// rounding, a cast to the same type, or the choice that `replacing` makes. The result can no
/// longer be differentiated.
[[nodiscard]] Fusion settleRounding(const Fusion& fusion);

/// Lets `node` take its quick form, if it has one and is computed in float32.
void allowApproximation(Node& node);

}  // namespace braze
