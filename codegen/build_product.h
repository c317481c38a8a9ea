#pragma once

#include <functional>

#include "codegen/loops.h"
#include "codegen/value_graph.h"

namespace braze {

/// The value at `index` of the product `sum`, which its schedule gives to tensor cores. `read`
/// gives any tensor's value at any index. Throws ScheduleError unless the loops in `index` are laid
/// out as the sums of those instructions are, and both factors are strided views of inputs.
[[nodiscard]] ValueId buildProduct(ValueGraph& graph, Loops& loops, const Schedule& schedule,
                                   const SymbolicSizes& sizes, TensorId sum, const Index& index,
                                   const std::function<ValueId(TensorId, const Index&)>& read);

}  // namespace braze
