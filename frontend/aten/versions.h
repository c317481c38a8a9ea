// Where eager's meaning depends on the version of PyTorch.
#pragma once

#include <torch/headeronly/version.h>

#include "csrc/ops/elementwise.h"

namespace braze::aten {

constexpr bool isTorchAtLeast(int major, int minor) {
  return TORCH_VERSION_MAJOR != major ? TORCH_VERSION_MAJOR > major : TORCH_VERSION_MINOR >= minor;
}

/// A value that equals its bound shares its gradient with a tensor, and loses it to a number.
/// Before, it kept all of it.
inline constexpr bool kClampYieldsAtTies = isTorchAtLeast(2, 14);
inline constexpr bool kGroupNormRejectsEmptyGroups = isTorchAtLeast(2, 14);
inline constexpr bool kCudaGroupNormKeepsChannelsLast = isTorchAtLeast(2, 15);

/// `op` is AtLeast or AtMost, which give a tie's gradient to their first operand.
inline TensorView clampToNumber(DataType dtype, ElementOp op, TensorView x, const Operand& bound) {
  return kClampYieldsAtTies ? applyAs(dtype, op, {bound, x}) : applyAs(dtype, op, {x, bound});
}

}  // namespace braze::aten
