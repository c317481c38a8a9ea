#pragma once

#include <string>
#include <string_view>

#include "csrc/ir/fusion.h"

namespace braze {

/// One line for each node and output, with everything that defines it.
[[nodiscard]] std::string toString(const Fusion& fusion);

/// The concrete Fusion that prints as `text`. Throws Error, with the line, for anything malformed
/// or oversized.
[[nodiscard]] Fusion parseFusion(std::string_view text);

}  // namespace braze
