#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/schedule.h"

namespace braze {

/// A scheduled Fusion with symbols in place of its sizes.
struct SymbolicSizes {
  Fusion fusion;                ///< with the same ids
  std::vector<Expr> extents;    ///< of each of `Schedule::axes()`
  std::vector<int64_t> values;  ///< of each symbol
  bool wideIndices = false;     ///< some index needs 64 bits

  /// Of an expression in sizes alone.
  [[nodiscard]] int64_t valueOf(const Expr& e) const;
};

/// Replaces extents, strides and offsets by symbols, keeping only the facts that the schedule
/// needs: which are 1, equal or products, which divide by the vector width, and the trip counts of
/// loops that must be constant. Every expression still has its concrete value, so no choice here is
/// unsafe.
[[nodiscard]] SymbolicSizes generalizeSizes(const Schedule& schedule);

}  // namespace braze
