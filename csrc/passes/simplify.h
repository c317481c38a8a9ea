#pragma once

#include "csrc/ir/fusion.h"

namespace braze {

/// The concrete Fusion with equal nodes made one, without views that move nothing,
/// and with no tensor that has elements made from one that has none. Changes no value.
[[nodiscard]] Fusion simplify(const Fusion& fusion);

}  // namespace braze
