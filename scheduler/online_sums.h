#pragma once

#include "csrc/ir/fusion.h"

namespace braze {

/// Makes one online reduction of `m = max(x)` and `sum(exp(x - m))`, also where the sum's shift is
/// a guarded form of `m`. Takes a simplified Fusion whose rounding is settled.
[[nodiscard]] Fusion joinSumsOfExponentials(const Fusion& fusion);

/// The result of a reduction that `id` gives its reduced axes back to, or kNoTensor.
[[nodiscard]] TensorId reducedBehind(const Fusion& fusion, TensorId id);

}  // namespace braze
