// What the forward and backward operators of the norms ask of their arguments.
#pragma once

#include <initializer_list>
#include <string_view>

#include "frontend/aten/call.h"

namespace braze::aten {

/// The dtype of the named arguments, of which those that are given have `sizes`. Declines unless it
/// is that of `x`, or float32 beside a half type where the operator `mixes` them.
DataType parameterType(Call& call, TensorView x, std::initializer_list<std::string_view> names,
                       const Sizes& sizes, bool mixes);

/// The number of axes in "normalized_shape", which must be the last ones of `x`.
[[nodiscard]] int normalizedAxes(Call& call, TensorView x);

/// Of a group norm's result, and of its input's gradient.
[[nodiscard]] Format groupNormFormat(const Call& call, const Tensor& input);

}  // namespace braze::aten
