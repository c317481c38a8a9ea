#pragma once

#include <cstdint>
#include <vector>

#include "csrc/ir/data_type.h"
#include "runtime/lowered_plan.h"

namespace braze {

class Fusion;

/// The memory of one argument, from its first element to its last.
struct TensorSpan {
  DataType dtype = DataType::UInt8;
  int64_t bytes = 0;
  int alignment = 1;
  bool written = false;
  /// By how much of their size two right results may differ.
  double tolerance = 0;
};

/// All that the tuning worker knows of a Fusion.
struct TuningProblem {
  std::vector<TensorSpan> inputs;
  std::vector<TensorSpan> outputs;  ///< of no bytes where one overwrites an input
  int scalars = 0;
  int64_t indexLimit = 1;  ///< integers from 0 to below this are in range for every gather
  LoweredPlan reference;   ///< gives the right results
};

[[nodiscard]] TuningProblem problemOf(const Fusion& concrete, LoweredPlan reference);

}  // namespace braze
