#pragma once

#include <string_view>

#include "frontend/graph/routine.h"

namespace braze::frontend {

/// Python's binary operator of this name, such as "floordiv". It takes `python` only where an
/// operand or the result is no 64-bit integer, since Python's integers do not wrap around.
[[nodiscard]] BoxedCall integerArithmetic(std::string_view name, BoxedCall python);

}  // namespace braze::frontend
