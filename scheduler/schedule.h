#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "csrc/ir/fusion.h"

namespace braze {

enum class ParallelType : uint8_t {
  Serial,
  Unroll,     ///< unrolled and vectorised loops are a thread's register tile, and run innermost
  Vectorize,  ///< unrolled, with wide accesses to the tensors that are dense and aligned along it
  ThreadX,
  ThreadY,
  ThreadZ,
  Cluster,  ///< the blocks of one thread-block cluster
  BlockX,
  BlockY,
  BlockZ,
};

constexpr bool isRegisterTile(ParallelType t) {
  return t == ParallelType::Unroll || t == ParallelType::Vectorize;
}
constexpr bool isThread(ParallelType t) {
  return t >= ParallelType::ThreadX && t <= ParallelType::ThreadZ;
}
constexpr bool isBlock(ParallelType t) { return t >= ParallelType::BlockX; }
constexpr bool isParallel(ParallelType t) { return t >= ParallelType::ThreadX; }

[[nodiscard]] std::string_view nameOf(ParallelType type);

/// Whether a kernel is to serve all sizes of a class, or only the ones given.
enum class Sizes : uint8_t { Class, Exact };

enum class MemoryType : uint8_t { Local, Shared };

/// The instructions that compute a matrix product, and those that fill its tiles.
enum class TensorCores : uint8_t {
  None,
  Warp,       ///< mma.sync and cp.async, from sm_80 on
  Warpgroup,  ///< wgmma and bulk tensor copies, on sm_90
};

/// A tensor of a Schedule: one of its Fusion's, or one that a primitive added.
struct TensorRef {
  TensorRef(TensorId id) : id(id) {}
  TensorRef(const TensorView& view) : id(view.id()) {}
  TensorId id;
};

/// A logical axis of a tensor, or an axis that splits and merges made of them.
struct LoopAxis {
  enum class Origin : uint8_t { Logical, SplitOuter, SplitInner, Merge, Peel };

  Origin origin;
  /// Logical: the tensor and its axis. Split: the axis that was split, and the other part.
  /// Merge: the outer and the inner axis. Peel: the axis that was peeled, and the width.
  std::array<int, 2> from;
  int64_t factor = 0;  ///< the extent of the part of a split that has a fixed one
  Expr extent;
  bool reduced = false;
  ParallelType parallel = ParallelType::Serial;
};

/// How one tensor is computed.
struct Stage {
  std::vector<int> logical;  ///< positions in `Schedule::axes()`
  std::vector<int> loops;    ///< the loop domain, outermost first
  MemoryType memory = MemoryType::Local;
  bool held = false;             ///< computeAt was applied
  int outerLoops = 0;            ///< how many of `loops` select the tile, rather than fill it
  int buffers = 1;               ///< of a circular buffer
  TensorId partial = kNoTensor;  ///< what rFactor split off
  bool peeled = false;
  bool transformed = false;  ///< an axis that is not reduced was scheduled
  TensorCores tensorCores = TensorCores::None;
  int stages = 0;  ///< of the circular buffers that feed them
};

/// One primitive as it was applied.
struct ScheduleStep {
  std::string primitive;
  std::vector<int64_t> arguments;

  bool operator==(const ScheduleStep&) const = default;
};

/// How a Fusion runs as one kernel: the list of primitives applied to it. docs/scheduling.md
/// explains the model. An illegal step throws ScheduleError, here or when the kernel is generated.
/// Axes are positions in a tensor's current loop domain; negative ones count from the end.
class Schedule {
 public:
  explicit Schedule(Fusion fusion);
  explicit Schedule(std::shared_ptr<const Fusion> fusion);

  /// Makes two axes of one; the inner one has `factor` iterations.
  Schedule& split(TensorRef tensor, int axis, int64_t factor);
  /// Likewise, but the outer one has `factor` iterations.
  Schedule& splitOuter(TensorRef tensor, int axis, int64_t factor);
  /// Makes one axis of `axis` and the next.
  Schedule& merge(TensorRef tensor, int axis);
  /// Starts the axis up to `width` - 1 places early in each row, so that vectors of that width are
  /// aligned in a row-major tensor whose rows have an odd length. It comes before any split.
  Schedule& peel(TensorRef tensor, int axis, int width);
  /// Axis i becomes what was axis `order[i]`.
  Schedule& reorder(TensorRef tensor, const std::vector<int>& order);
  Schedule& parallelize(TensorRef tensor, int axis, ParallelType type);

  /// Moves the reduction `axes` to a new tensor, which is reduced first, and returns it.
  TensorId rFactor(TensorRef tensor, const std::vector<int>& axes);
  /// Returns a new copy of `tensor`, which its users then read.
  TensorId cacheAfter(TensorRef tensor);
  /// Returns a new copy of the output `tensor`'s value, which its own loops then only store.
  TensorId cacheBefore(TensorRef tensor);
  /// Computes `tensor` once and holds it, in place of recomputing it at each use. In shared memory
  /// it is computed a tile at a time: its first `position` loops select the tile that its users
  /// need, and the others fill it. In registers it takes its users' loops, and `position` is 0.
  Schedule& computeAt(TensorRef tensor, int position = 0);
  Schedule& setMemoryType(TensorRef tensor, MemoryType memory);
  /// Fills the shared tiles of `tensor` for the next `buffers` - 1 iterations ahead of their use.
  Schedule& circularBuffer(TensorRef tensor, int buffers);
  /// Has tensor cores compute `sum`, a product of half-precision inputs, from swizzled tiles in a
  /// circular buffer. Its users' loops give the tile's shape; see docs/matmul.md.
  Schedule& useTensorCores(TensorRef sum, int stages, TensorCores cores);

  /// Bakes all sizes into the kernel, which then serves no others.
  Schedule& specialize();
  /// Bakes in the extent of one logical axis, and of all that are equal to it.
  Schedule& specialize(TensorRef tensor, int logicalAxis);
  /// Limits registers so that this many blocks fit on one multiprocessor.
  Schedule& setResidentBlocks(int blocks);
  /// Makes each pass over a held input unpack it anew, so that it stays packed in between.
  Schedule& keepPacked();
  /// Copies the vectors that several passes of a serial loop read to shared memory, all at once,
  /// for its first `steps` iterations. With only one pass, the copies run `steps` - 1 ahead of it.
  Schedule& stash(int steps);
  /// Starts the blocks from the last to the first. It changes no result.
  Schedule& reverseBlocks();
  /// Names the strategy that made the schedule: lower-case letters and underscores.
  Schedule& setStrategy(std::string name);

  /// Applies a step of another Schedule, so that one made for a symbolic Fusion serves a concrete
  /// one.
  Schedule& apply(const ScheduleStep& step);

  /// The Fusion as it was given.
  [[nodiscard]] const Fusion& fusion() const { return *fusion_; }
  [[nodiscard]] const std::vector<ScheduleStep>& steps() const { return steps_; }
  [[nodiscard]] const std::string& strategy() const { return strategy_; }

  /// A tensor that a primitive added, as a copy or a partial reduction of `of`.
  struct Added {
    enum class Role : uint8_t { After, Before, Partial } role;
    TensorId of;
  };

  [[nodiscard]] int tensors() const { return static_cast<int>(stages_.size()); }
  [[nodiscard]] const Stage& stage(TensorRef tensor) const;
  [[nodiscard]] const std::vector<LoopAxis>& axes() const { return axes_; }
  /// Entry i describes tensor `fusion().size() + i`.
  [[nodiscard]] const std::vector<Added>& added() const { return added_; }
  /// The tensor of the Fusion that an added one stands for.
  [[nodiscard]] TensorId original(TensorRef tensor) const;
  [[nodiscard]] bool isOutput(TensorRef tensor) const;
  [[nodiscard]] bool isPartial(TensorRef tensor) const;
  /// The logical axes that one of `axes()` was made from.
  [[nodiscard]] std::vector<int> logicalSources(int axis) const;
  [[nodiscard]] bool isSpecialized() const { return specialized_; }
  /// Positions in `axes()`.
  [[nodiscard]] const std::vector<int>& specializedAxes() const { return specializedAxes_; }
  [[nodiscard]] int residentBlocks() const { return residentBlocks_; }
  [[nodiscard]] bool keepsPacked() const { return keepPacked_; }
  [[nodiscard]] bool reversesBlocks() const { return reverseBlocks_; }
  [[nodiscard]] int stashedSteps() const { return stashedSteps_; }

 private:
  Stage& editable(TensorRef tensor);
  [[nodiscard]] int position(TensorRef tensor, int axis) const;
  [[nodiscard]] bool hasAncestor(int axis, LoopAxis::Origin origin) const;
  void splitAxis(TensorRef tensor, int axis, int64_t factor, bool inner);
  TensorId addCopy(TensorRef tensor, Added::Role role);
  TensorId addStage(const std::vector<IterDomain>& logical);
  Schedule& record(std::string primitive, std::vector<int64_t> arguments);

  std::shared_ptr<const Fusion> fusion_;
  std::vector<ScheduleStep> steps_;
  std::string strategy_ = "custom";
  std::vector<Stage> stages_;
  std::vector<LoopAxis> axes_;
  std::vector<Added> added_;
  std::vector<int> specializedAxes_;
  bool specialized_ = false;
  bool keepPacked_ = false;
  bool reverseBlocks_ = false;
  int residentBlocks_ = 0;
  int stashedSteps_ = 0;
};

/// The strategy and the steps, one a line, without the Fusion.
[[nodiscard]] std::string toString(const Schedule& schedule);
/// The inverse of `toString`. Throws Error on text that is malformed or illegal for `fusion`.
[[nodiscard]] Schedule parseSchedule(Fusion fusion, std::string_view text);
/// The same steps, applied to `fusion`, whose tensors have the same ids.
[[nodiscard]] Schedule replay(const Schedule& schedule, Fusion fusion);

}  // namespace braze
