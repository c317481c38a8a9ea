// Matrix products. Each is a broadcast, a multiplication and a sum; half types accumulate in
// float32, and integers wrap around in their own type.
#pragma once

#include "csrc/ops/promotion.h"

namespace braze {

/// As torch.matmul: a vector counts as one row or column, and leading axes broadcast. The operands
/// have one dtype, which is not bool or float8.
TensorView matmul(TensorView a, TensorView b);
/// The same before its rounding, in the compute type.
TensorView wideMatmul(TensorView a, TensorView b);
/// `x` times the transposed `weight`, plus `bias` if that is defined.
TensorView linear(TensorView x, TensorView weight, TensorView bias = {});

}  // namespace braze
