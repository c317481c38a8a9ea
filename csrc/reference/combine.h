#pragma once

#include <span>
#include <vector>

#include "csrc/ir/combiner.h"
#include "csrc/ir/element_op.h"

namespace braze::reference {

/// One element's result, not yet converted to the result's type. `dtype` is the first operand's.
[[nodiscard]] Number compute(ElementOp op, std::span<const Number> operands, DataType dtype);

/// Joins two values under Sum, Product, Max or Min.
[[nodiscard]] Number join(Combiner combiner, const Number& a, const Number& b, DataType dtype);

/// All the results of reducing one row of each operand.
[[nodiscard]] std::vector<Number> combine(Combiner combiner,
                                          const std::vector<std::span<const Number>>& rows,
                                          DataType dtype);

}  // namespace braze::reference
