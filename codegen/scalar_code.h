#pragma once

#include <string>
#include <vector>

#include "codegen/kernel.h"

namespace braze {

/// A constant of the compute type of `dtype`, exact for every value.
[[nodiscard]] std::string literalCode(const Number& number, DataType dtype);

/// The expression for a value that is computed from its operands alone, which are given as code.
[[nodiscard]] Code scalarCode(const ValueGraph& graph, const Value& value,
                              std::vector<Code> operands);

/// The variable that holds a Check, by which indices refer to it.
[[nodiscard]] std::string checkName(ValueId check);

}  // namespace braze
