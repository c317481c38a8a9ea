#pragma once

#include <functional>

#include "codegen/loops.h"
#include "codegen/value_graph.h"

namespace braze {

/// A read of `tensor`, which is in shared memory, at `index`, with the writes that fill the tile
/// around that index. `valueAt` gives the tensor's value at any index. A reader of the same shape
/// gives the values of its own axes in `alike`, which the tensor's counterparts then take.
[[nodiscard]] ValueId buildSharedRead(ValueGraph& graph, Loops& loops, const Schedule& schedule,
                                      const SymbolicSizes& sizes, TensorId tensor,
                                      const Index& index, const AxisValues& alike,
                                      const std::function<ValueId(const Index&)>& valueAt);

/// A write of `value` for all iterations of `nest`. Along the `parallel` loops that the nest does
/// not use, every thread has the same value, and only the first stores it.
[[nodiscard]] Value makeWrite(const Loops& loops, const Nest& nest,
                              const std::vector<int>& parallel, ValueId value);

}  // namespace braze
