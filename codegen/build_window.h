#pragma once

#include <optional>

#include "codegen/loops.h"
#include "codegen/value_graph.h"

namespace braze {

/// Where the elements that a register tile takes from `read` lie close together, but not as one
/// aligned vector (every other one, each twice, reversed, or shifted), loads the aligned vectors
/// that cover them and picks each from those. Gives nothing unless that halves the loads,
/// taking it that the buffer's `slices` share their windows, as the fields of a record do.
/// No vector reaches outside the first `span` elements of the buffer.
[[nodiscard]] std::optional<ValueId> buildWindowedRead(ValueGraph& graph, Loops& loops,
                                                       const Value& read, const Expr& span,
                                                       int64_t slices);

}  // namespace braze
