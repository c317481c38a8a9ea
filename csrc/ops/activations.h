// Each takes a floating tensor, computes in its compute type, and rounds once.
#pragma once

#include "csrc/ops/promotion.h"

namespace braze {

TensorView gelu(TensorView x);
TensorView geluTanh(TensorView x);
TensorView silu(TensorView x);
TensorView mish(TensorView x);
TensorView leakyRelu(TensorView x, const Operand& slope);
/// `scale * x` above zero, and `alpha * scale * expm1(x * inputScale)` below.
TensorView elu(TensorView x, const Operand& alpha, const Operand& scale, const Operand& inputScale);
TensorView softplus(TensorView x, const Operand& beta = 1.0, const Operand& threshold = 20.0);
TensorView logSigmoid(TensorView x);
/// As `clamp`, but with no gradient at the bounds.
TensorView hardTanh(TensorView x, const Operand& low, const Operand& high);
TensorView hardSigmoid(TensorView x);
TensorView hardSwish(TensorView x);

/// The slopes of `gelu` and `geluTanh` at `x`, in its compute type.
TensorView geluSlope(TensorView x);
TensorView geluTanhSlope(TensorView x);

}  // namespace braze
