#include "scheduler/schedule.h"

#include <algorithm>
#include <utility>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"

namespace braze {
namespace {

constexpr int64_t kMaxFactor = int64_t{1} << 40;
constexpr int kMaxBuffers = 8;

template <class... Args>
void require(bool holds, fmt::format_string<Args...> reason, Args&&... args) {
  check<ScheduleError>(holds, reason, std::forward<Args>(args)...);
}

std::vector<int64_t> withTensor(TensorRef tensor, const std::vector<int>& axes) {
  std::vector<int64_t> arguments = {tensor.id};
  append(arguments, axes);
  return arguments;
}

}  // namespace

Schedule::Schedule(Fusion fusion) : Schedule(std::make_shared<const Fusion>(std::move(fusion))) {}

Schedule::Schedule(std::shared_ptr<const Fusion> fusion) : fusion_(std::move(fusion)) {
  for (TensorId tensor = 0; tensor < fusion_->size(); ++tensor) {
    addStage((*fusion_)[tensor].logical);
  }
}

TensorId Schedule::addStage(const std::vector<IterDomain>& logical) {
  const TensorId tensor = tensors();
  Stage& stage = stages_.emplace_back();
  for (int i = 0; i < count(logical); ++i) {
    stage.logical.push_back(count(axes_));
    axes_.push_back({.origin = LoopAxis::Origin::Logical,
                     .from = {tensor, i},
                     .extent = logical[i].extent,
                     .reduced = logical[i].type == IterType::Reduction});
  }
  stage.loops = stage.logical;
  return tensor;
}

const Stage& Schedule::stage(TensorRef tensor) const {
  require(tensor.id >= 0 && tensor.id < tensors(), "there is no tensor T{}", tensor.id);
  return stages_[tensor.id];
}

Stage& Schedule::editable(TensorRef tensor) {
  require(!stage(tensor).held, "T{} was placed by computeAt, so its loops are fixed", tensor.id);
  return stages_[tensor.id];
}

TensorId Schedule::original(TensorRef tensor) const {
  TensorId id = tensor.id;
  while (id >= fusion().size()) id = added_[id - fusion().size()].of;
  return id;
}

bool Schedule::isOutput(TensorRef tensor) const {
  return anyOf(fusion().outputs(), [&](const Output& output) { return output.value == tensor.id; });
}

bool Schedule::isPartial(TensorRef tensor) const {
  return tensor.id >= fusion().size() &&
         added_[tensor.id - fusion().size()].role == Added::Role::Partial;
}

std::vector<int> Schedule::logicalSources(int axis) const {
  const LoopAxis& made = axes_[axis];
  if (made.origin == LoopAxis::Origin::Logical) return {axis};
  std::vector<int> sources = logicalSources(made.from[0]);
  if (made.origin == LoopAxis::Origin::Merge) append(sources, logicalSources(made.from[1]));
  return sources;
}

bool Schedule::hasAncestor(int axis, LoopAxis::Origin origin) const {
  const LoopAxis& made = axes_[axis];
  if (made.origin == origin || made.origin == LoopAxis::Origin::Logical)
    return made.origin == origin;
  return hasAncestor(made.from[0], origin) ||
         (made.origin == LoopAxis::Origin::Merge && hasAncestor(made.from[1], origin));
}

int Schedule::position(TensorRef tensor, int axis) const {
  const int loops = count(stage(tensor).loops);
  require(axis >= -loops && axis < loops, "T{} has {} loops, so there is no axis {}", tensor.id,
          loops, axis);
  return axis < 0 ? axis + loops : axis;
}

Schedule& Schedule::record(std::string primitive, std::vector<int64_t> arguments) {
  steps_.push_back({std::move(primitive), std::move(arguments)});
  return *this;
}

void Schedule::splitAxis(TensorRef tensor, int axis, int64_t factor, bool inner) {
  const int at = position(tensor, axis);
  Stage& stage = editable(tensor);
  const int whole = stage.loops[at];
  const LoopAxis parent = axes_[whole];
  require(factor >= 1 && factor <= kMaxFactor, "an axis cannot be split by {}", factor);
  require(parent.parallel == ParallelType::Serial, "axis {} of T{} is parallelized already", axis,
          tensor.id);
  const Expr rest = ceilDiv(parent.extent, factor);
  const int outer = count(axes_);
  axes_.push_back({LoopAxis::Origin::SplitOuter,
                   {whole, outer + 1},
                   inner ? 0 : factor,
                   inner ? rest : factor,
                   parent.reduced});
  axes_.push_back({LoopAxis::Origin::SplitInner,
                   {whole, outer},
                   inner ? factor : 0,
                   inner ? factor : rest,
                   parent.reduced});
  stage.loops[at] = outer;
  stage.loops.insert(stage.loops.begin() + at + 1, outer + 1);
  stage.transformed |= !parent.reduced;
}

Schedule& Schedule::split(TensorRef tensor, int axis, int64_t factor) {
  splitAxis(tensor, axis, factor, /*inner=*/true);
  return record("split", {tensor.id, axis, factor});
}

Schedule& Schedule::splitOuter(TensorRef tensor, int axis, int64_t factor) {
  splitAxis(tensor, axis, factor, /*inner=*/false);
  return record("splitOuter", {tensor.id, axis, factor});
}

Schedule& Schedule::merge(TensorRef tensor, int axis) {
  const int at = position(tensor, axis);
  Stage& stage = editable(tensor);
  require(at + 1 < count(stage.loops), "the last axis of T{} has none to merge with", tensor.id);
  const LoopAxis outer = axes_[stage.loops[at]];
  const LoopAxis inner = axes_[stage.loops[at + 1]];
  require(outer.reduced == inner.reduced, "a reduced axis of T{} cannot merge with one that is not",
          tensor.id);
  require(outer.parallel == ParallelType::Serial && inner.parallel == ParallelType::Serial,
          "a parallelized axis of T{} cannot be merged", tensor.id);
  require(!hasAncestor(stage.loops[at], LoopAxis::Origin::Peel) &&
              !hasAncestor(stage.loops[at + 1], LoopAxis::Origin::Peel),
          "a peeled axis of T{} cannot be merged", tensor.id);
  axes_.push_back({LoopAxis::Origin::Merge,
                   {stage.loops[at], stage.loops[at + 1]},
                   0,
                   outer.extent * inner.extent,
                   outer.reduced});
  stage.loops[at] = count(axes_) - 1;
  stage.loops.erase(stage.loops.begin() + at + 1);
  stage.transformed |= !outer.reduced;
  return record("merge", {tensor.id, axis});
}

Schedule& Schedule::peel(TensorRef tensor, int axis, int width) {
  Stage& stage = editable(tensor);
  int& loop = stage.loops[position(tensor, axis)];
  const LoopAxis parent = axes_[loop];
  require(width >= 2 && width <= kMaxAlignment, "an axis cannot be peeled for vectors of {}",
          width);
  require(!stage.peeled && !isPartial(tensor), "T{} can have one peeled axis, before rFactor",
          tensor.id);
  require(parent.parallel == ParallelType::Serial &&
              !hasAncestor(loop, LoopAxis::Origin::SplitOuter) &&
              !hasAncestor(loop, LoopAxis::Origin::SplitInner),
          "axis {} of T{} was split or parallelized already", axis, tensor.id);
  axes_.push_back(
      {LoopAxis::Origin::Peel, {loop, width}, 0, parent.extent + (width - 1), parent.reduced});
  loop = count(axes_) - 1;
  stage.peeled = true;
  stage.transformed |= !parent.reduced;
  return record("peel", {tensor.id, axis, width});
}

Schedule& Schedule::reorder(TensorRef tensor, const std::vector<int>& order) {
  Stage& stage = editable(tensor);
  const std::vector<int> loops =
      mapped(order, [&](int axis) { return stage.loops[position(tensor, axis)]; });
  require(std::is_permutation(loops.begin(), loops.end(), stage.loops.begin(), stage.loops.end()),
          "a new order must name each of the {} loops of T{} once", stage.loops.size(), tensor.id);
  stage.loops = loops;
  return record("reorder", withTensor(tensor, order));
}

Schedule& Schedule::parallelize(TensorRef tensor, int axis, ParallelType type) {
  Stage& stage = editable(tensor);
  LoopAxis& loop = axes_[stage.loops[position(tensor, axis)]];
  require(type <= ParallelType::BlockZ, "there is no such parallel type");
  const auto taken = [&](int other) {
    return &axes_[other] != &loop && axes_[other].parallel == type;
  };
  require(!isParallel(type) || !anyOf(stage.loops, taken), "T{} has a {} loop already", tensor.id,
          nameOf(type));
  loop.parallel = type;
  stage.transformed |= !loop.reduced;
  return record("parallelize", {tensor.id, axis, static_cast<int>(type)});
}

TensorId Schedule::rFactor(TensorRef tensor, const std::vector<int>& axes) {
  const auto isReduced = [&](int axis) { return axes_[axis].reduced; };
  const Stage whole = editable(tensor);
  const std::vector<int> chosen =
      mapped(axes, [&](int axis) { return whole.loops[position(tensor, axis)]; });
  const std::vector<int> rest =
      filtered(whole.loops, [&](int axis) { return !contains(chosen, axis); });
  require(!chosen.empty() && allOf(chosen, isReduced), "rFactor takes reduced axes of T{}",
          tensor.id);
  require(anyOf(rest, isReduced), "rFactor must leave T{} an axis to reduce", tensor.id);
  require(whole.partial == kNoTensor, "T{} was factored already; factor T{}", tensor.id,
          whole.partial);
  const TensorId partial = addStage({});
  stages_[partial].loops = filtered(whole.loops, [&](int axis) { return contains(chosen, axis); });
  stages_[tensor.id].loops = rest;
  stages_[tensor.id].partial = partial;
  added_.push_back({Added::Role::Partial, tensor.id});
  record("rFactor", withTensor(tensor, axes));
  return partial;
}

TensorId Schedule::addCopy(TensorRef tensor, Added::Role role) {
  static_cast<void>(stage(tensor));
  require(!isPartial(tensor), "the partial reduction T{} stays in registers", tensor.id);
  const TensorId copy = addStage(fusion()[original(tensor)].axes());
  added_.push_back({role, tensor.id});
  return copy;
}

TensorId Schedule::cacheAfter(TensorRef tensor) {
  const TensorId copy = addCopy(tensor, Added::Role::After);
  record("cacheAfter", {tensor.id});
  return copy;
}

TensorId Schedule::cacheBefore(TensorRef tensor) {
  require(isOutput(tensor), "cacheBefore takes an output, which T{} is not", tensor.id);
  const TensorId copy = addCopy(tensor, Added::Role::Before);
  record("cacheBefore", {tensor.id});
  return copy;
}

Schedule& Schedule::computeAt(TensorRef tensor, int position) {
  Stage& stage = editable(tensor);
  require(!isPartial(tensor), "the partial reduction T{} is computed with its whole", tensor.id);
  require(position >= 0 && position <= count(stage.loops), "T{} has no loop position {}", tensor.id,
          position);
  stage.held = true;
  stage.outerLoops = position;
  return record("computeAt", {tensor.id, position});
}

Schedule& Schedule::setMemoryType(TensorRef tensor, MemoryType memory) {
  static_cast<void>(stage(tensor));
  require(memory <= MemoryType::Shared, "there is no such memory type");
  require(!isOutput(tensor) && !contains(fusion().inputs(), tensor.id),
          "T{} is in global memory; give it a cache first", tensor.id);
  require(!isPartial(tensor), "the partial reduction T{} stays in registers", tensor.id);
  stages_[tensor.id].memory = memory;
  return record("setMemoryType", {tensor.id, static_cast<int>(memory)});
}

Schedule& Schedule::circularBuffer(TensorRef tensor, int buffers) {
  require(stage(tensor).memory == MemoryType::Shared, "T{} is not in shared memory", tensor.id);
  require(buffers >= 2 && buffers <= kMaxBuffers, "a circular buffer has 2 to {} stages",
          kMaxBuffers);
  stages_[tensor.id].buffers = buffers;
  return record("circularBuffer", {tensor.id, buffers});
}

Schedule& Schedule::useTensorCores(TensorRef sum, int stages, TensorCores cores) {
  Stage& stage = editable(sum);
  require(cores == TensorCores::Warp || cores == TensorCores::Warpgroup,
          "there are no such tensor cores");
  require(sum.id < fusion().size() && fusion()[sum.id].is<op::Reduce>(), "T{} is no sum", sum.id);
  const int least = cores == TensorCores::Warp ? 2 : 3;
  require(stages >= least && stages <= kMaxBuffers, "these tensor cores need {} to {} stages",
          least, kMaxBuffers);
  stage.tensorCores = cores;
  stage.stages = stages;
  return record("useTensorCores", {sum.id, stages, static_cast<int>(cores)});
}

Schedule& Schedule::specialize() {
  specialized_ = true;
  return record("specialize", {});
}

Schedule& Schedule::specialize(TensorRef tensor, int logicalAxis) {
  require(logicalAxis >= 0 && logicalAxis < count(stage(tensor).logical),
          "T{} has no logical axis {}", tensor.id, logicalAxis);
  specializedAxes_.push_back(stage(tensor).logical[logicalAxis]);
  return record("specialize", {tensor.id, logicalAxis});
}

Schedule& Schedule::setResidentBlocks(int blocks) {
  require(blocks >= 1 && blocks <= 32, "a multiprocessor holds 1 to 32 blocks");
  residentBlocks_ = blocks;
  return record("setResidentBlocks", {blocks});
}

Schedule& Schedule::keepPacked() {
  keepPacked_ = true;
  return record("keepPacked", {});
}

Schedule& Schedule::stash(int steps) {
  require(steps >= 1 && steps <= 1024, "a stash holds 1 to 1024 steps");
  stashedSteps_ = steps;
  return record("stash", {steps});
}

Schedule& Schedule::reverseBlocks() {
  reverseBlocks_ = true;
  return record("reverseBlocks", {});
}

Schedule& Schedule::setStrategy(std::string name) {
  require(!name.empty() && name.size() <= 32 &&
              allOf(name, [](char c) { return c == '_' || (c >= 'a' && c <= 'z'); }),
          "a strategy's name is up to 32 lower-case letters and underscores");
  strategy_ = std::move(name);
  return *this;
}

std::string_view nameOf(ParallelType type) {
  static constexpr std::array<std::string_view, 10> kNames = {
      "Serial",  "Unroll",  "Vectorize", "ThreadX", "ThreadY",
      "ThreadZ", "Cluster", "BlockX",    "BlockY",  "BlockZ"};
  return kNames[static_cast<int>(type)];
}

}  // namespace braze
