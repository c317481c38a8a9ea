#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "codegen/generalize_sizes.h"
#include "csrc/analysis/indexer.h"
#include "scheduler/schedule.h"

namespace braze {

struct Loop {
  ParallelType type;
  Expr extent;
  Expr variable;  ///< 0 if there is one iteration
  std::string name;
};

/// Indices by their position in `Schedule::axes()`.
using AxisValues = std::unordered_map<int, Expr>;

/// Loops, and the indices that they give to the axes that they were made of.
struct Nest {
  std::vector<int> loops;  ///< outermost first
  AxisValues values;
  Predicate predicate;  ///< false in the holes that splits leave
};

constexpr LoopSet loopBit(int loop) { return LoopSet{1} << loop; }
[[nodiscard]] LoopSet loopSetOf(const std::vector<int>& loops);

/// The loop variables of one kernel. Loops of the same kind and extent get the same variable in
/// every tensor, so tensors that are scheduled alike have equal indices, and share their loads and
/// values.
class Loops {
 public:
  /// Before they are taken apart into the parallel loops, which have their type's number.
  static constexpr int kThreadIndex = 0;
  static constexpr int kBlockIndex = 1;

  Loops(const Schedule& schedule, const SymbolicSizes& sizes);

  /// Gives each of `axes` a variable that is not in `inUse`. Axes in `given` have an index already.
  [[nodiscard]] Nest bind(const std::vector<int>& axes, LoopSet inUse, AxisValues given = {});
  /// Walks the splits and merges from the loops back to `axes`, adding to the nest's predicate.
  [[nodiscard]] Index indexOf(Nest& nest, const std::vector<int>& axes);
  /// Walks them the other way: from the indices in `known` to those of `axes`.
  [[nodiscard]] Index coordinatesOf(const AxisValues& known, const std::vector<int>& axes) const;
  /// A sequential loop of `extent` iterations that is not in `inUse`.
  [[nodiscard]] int sequential(ParallelType type, const Expr& extent, LoopSet inUse);

  [[nodiscard]] const Loop& operator[](int loop) const { return loops_[loop]; }
  [[nodiscard]] const Loop& operator[](ParallelType type) const {
    return loops_[static_cast<int>(type)];
  }
  /// The loops of `set` whose type passes `test`, in the order in which they nest.
  [[nodiscard]] std::vector<int> select(LoopSet set, bool (*test)(ParallelType)) const;
  /// All parallel loops of more than one iteration whose type passes `test`, slowest-varying first.
  [[nodiscard]] std::vector<int> parallel(bool (*test)(ParallelType)) const;

  /// Whether `guard` is from the predicate of some Nest.
  [[nodiscard]] bool guardsHole(const Guard& guard) const;

  [[nodiscard]] Index variables(const std::vector<int>& loops) const;
  [[nodiscard]] Shape extents(const std::vector<int>& loops) const;
  [[nodiscard]] Expr iterations(const std::vector<int>& loops) const;
  /// The row-major position of the current iteration.
  [[nodiscard]] Expr position(const std::vector<int>& loops) const;

 private:
  Expr valueOf(Nest& nest, int axis);
  Expr misalignment(Nest& nest, const LoopAxis& peel);
  Expr bounded(Nest& nest, int axis, const Expr& index);

  const Schedule& schedule_;
  const SymbolicSizes& sizes_;
  std::vector<Loop> loops_;
  Predicate holes_;
  std::vector<int> transformedInto_;  ///< for each axis, its merge, peel or split's outer part
};

constexpr bool isSerial(ParallelType type) { return type == ParallelType::Serial; }
/// The types that differ between the blocks of a grid.
constexpr bool isAcrossBlocks(ParallelType type) { return type >= ParallelType::Cluster; }

}  // namespace braze
