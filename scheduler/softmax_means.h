#pragma once

#include "csrc/ir/fusion.h"

namespace braze {

/// Rewrites each long sum of softmax(x) times a linear form, such as an entropy, a KL divergence or
/// attention pooling, so that it is taken in the pass that finds the softmax's maximum.
/// Follows `joinSumsOfExponentials`.
[[nodiscard]] Fusion takeSoftmaxMeansOnline(const Fusion& fusion);

}  // namespace braze
