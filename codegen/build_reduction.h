#pragma once

#include <vector>

#include "codegen/loops.h"
#include "codegen/value_graph.h"

namespace braze {

struct ReductionNest {
  std::vector<std::vector<int>> levels;  ///< loops, in the order in which they are reduced
  Predicate predicate;
  Expr elements;
  bool wantsOnlyIndex = false;  ///< of an extreme; and the index fits in 32 bits
};

/// The results of reducing `operands`, which are values at the nest's index.
[[nodiscard]] std::vector<ValueId> buildReduction(ValueGraph& graph, const Loops& loops,
                                                  const op::Reduce& reduce, ReductionNest nest,
                                                  std::vector<ValueId> operands);

/// The running reduction of `operand` along an axis at `position`, which loops must step through in
/// order: at most a serial loop, then ThreadX, then the register tile. `others` are the loops of
/// the remaining axes.
[[nodiscard]] ValueId buildScan(ValueGraph& graph, const Loops& loops, Combiner combiner,
                                ValueId operand, const Expr& position, LoopSet others);

}  // namespace braze
