// A Fusion as text: a line for each node, and then one for each output.
//
//   t0 = bfloat16[8 b4] input strides[1 0] align 16
//   t1 = float32[8 r4] reduce sum (t0)
//   output t1 strides[1] align 16
//
// `b` marks a broadcast axis and `r` a reduced one.
#pragma once

#include <string>
#include <string_view>

#include "csrc/ir/fusion.h"

namespace braze {

[[nodiscard]] std::string toString(const Fusion& fusion);

/// The concrete Fusion that prints as `text`. Throws Error, with the line, for anything malformed
/// or oversized.
[[nodiscard]] Fusion parseFusion(std::string_view text);

}  // namespace braze
