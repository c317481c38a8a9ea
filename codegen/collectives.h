// The statements that join values across threads, blocks and clusters.
#pragma once

#include <string>
#include <vector>

#include "codegen/kernel.h"
#include "codegen/loops.h"

namespace braze {

/// The partial results of a Reduce or Scan that one thread holds: an array of combiner states.
struct Accumulator {
  const Value* value;
  std::string name;
  int64_t states;

  /// Whether `other` is joined in the same way, so that one array and one exchange can serve both.
  [[nodiscard]] bool suits(const Value& other, const Loops& loops) const;
  [[nodiscard]] std::string type() const;
  [[nodiscard]] Block declare() const;
};

/// The type of what a Reduce or Scan joins into its state for each element.
[[nodiscard]] std::string operandType(const Value& value);

/// Reduces each accumulator across the parallel loops that it binds, and leaves the result in every
/// thread. They share one grid barrier. `repeats` says that this runs in a loop.
[[nodiscard]] Block reduceAcrossThreads(const std::vector<Accumulator>& accumulators, bool repeats,
                                        const Loops& loops, Kernel& kernel);

/// Turns each thread's total into what precedes it: `carry` and the totals of the lower threads.
/// Adds all totals to `carry`.
[[nodiscard]] Statement scanAcrossThreads(const Accumulator& total, const std::string& carry,
                                          const Loops& loops, Kernel& kernel);

}  // namespace braze
