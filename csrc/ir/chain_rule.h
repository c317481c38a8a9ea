#pragma once

#include "csrc/ir/fusion.h"

namespace braze {

/// What the derivative of `y = op(a, b, c)` may use, each in its compute type. `g` is the gradient
/// of `y`. The backward pass keeps only those that the formula reads.
struct ChainRule {
  TensorView g, y, a, b, c;
};

}  // namespace braze
