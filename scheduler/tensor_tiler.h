#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/domain.h"
#include "scheduler/schedule.h"

namespace braze {

/// Schedules one tensor, and knows which dimension of the Domain each of its loops is.
class TensorTiler {
 public:
  TensorTiler(Schedule& schedule, const Domain& domain, TensorId tensor);

  /// Makes the last loop of those of `dims` that the tensor has, in that order, and returns its
  /// position or -1. What splits leave of that loop then counts as each of them.
  int mergeAtEnd(const std::vector<int>& dims);
  /// Takes an inner loop from the one that `mergeAtEnd` gave, unless `factor` is 1.
  void splitOff(int axis, int64_t factor, ParallelType type);
  void parallelize(int axis, ParallelType type) { schedule_.parallelize(tensor_, axis, type); }
  void peel(int axis, int64_t width) { schedule_.peel(tensor_, axis, static_cast<int>(width)); }

 private:
  Schedule& schedule_;
  TensorId tensor_;
  std::vector<DimSet> dims_;  ///< of each loop
};

}  // namespace braze
