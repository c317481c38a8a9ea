#pragma once

#include "csrc/ir/fusion.h"

namespace braze {

/// Where the probabilities of a softmax only weigh the terms of sums, they take the quick
/// exponential, which is precise for those that count. `exp(log_softmax(x))` then shares it with
/// the softmax's own sum. Takes what `joinSumsOfExponentials` gives.
[[nodiscard]] Fusion cheapenSoftmaxWeights(const Fusion& fusion);

}  // namespace braze
