#pragma once

#include "codegen/loops.h"
#include "codegen/value_graph.h"

namespace braze {

/// A `read` that is dense along a vector but crosses the end of a row, or is not aligned, becomes
/// one that loads whole vectors if any lane counts. Its other lanes then hold any value. `span` is
/// the number of elements from the tensor's first to its last, which the loads stay within.
[[nodiscard]] Value loosenRead(Value read, const Buffer& buffer, const Expr& span,
                               const Loops& loops);

}  // namespace braze
