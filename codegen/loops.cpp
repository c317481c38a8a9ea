#include "codegen/loops.h"

#include <algorithm>
#include <array>
#include <utility>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"

namespace braze {
namespace {

using Origin = LoopAxis::Origin;

constexpr int kFirstParallel = static_cast<int>(ParallelType::ThreadX);
constexpr std::array kFixedNames = {"thread", "block", "",   "tx", "ty",
                                    "tz",     "rank",  "bx", "by", "bz"};
constexpr int kFirstSequential = kFixedNames.size();

Loop makeLoop(int id, ParallelType type, const Expr& extent, std::string name) {
  return {type, extent, extent == 1 ? 0 : Expr::loop(id, extent), std::move(name)};
}

}  // namespace

LoopSet loopSetOf(const std::vector<int>& loops) {
  LoopSet set = 0;
  for (const int loop : loops) set |= loopBit(loop);
  return set;
}

Loops::Loops(const Schedule& schedule, const SymbolicSizes& sizes)
    : schedule_(schedule), sizes_(sizes), transformedInto_(schedule.axes().size(), -1) {
  // Each parallel loop is as long as its longest user needs.
  std::array<int, kFirstSequential> longest{};
  longest.fill(-1);
  for (int id = 0; id < count(schedule.axes()); ++id) {
    const LoopAxis& axis = schedule.axes()[id];
    if (axis.origin != Origin::Logical && axis.origin != Origin::SplitInner)
      transformedInto_[axis.from[0]] = id;
    if (axis.origin == Origin::Merge) transformedInto_[axis.from[1]] = id;
    int& best = longest[static_cast<int>(axis.parallel)];
    if (best < 0 || axis.extent.value() > schedule.axes()[best].extent.value()) best = id;
  }
  for (int id = 0; id < kFirstSequential; ++id) {
    const bool used = id >= kFirstParallel && longest[id] >= 0;
    const ParallelType type = static_cast<ParallelType>(std::max(id, kFirstParallel));
    loops_.push_back(makeLoop(id, type, used ? sizes.extents[longest[id]] : 1, kFixedNames[id]));
  }
  loops_[kThreadIndex] = makeLoop(kThreadIndex, ParallelType::ThreadX,
                                  iterations(parallel(isThread)), kFixedNames[kThreadIndex]);
  loops_[kBlockIndex] = makeLoop(kBlockIndex, ParallelType::BlockX,
                                 iterations(parallel(isAcrossBlocks)), kFixedNames[kBlockIndex]);
}

int Loops::sequential(ParallelType type, const Expr& extent, LoopSet inUse) {
  int sameType = 0;
  for (int id = kFirstSequential; id < count(loops_); ++id) {
    if (loops_[id].type != type) continue;
    if (loops_[id].extent == extent && (inUse & loopBit(id)) == 0) return id;
    ++sameType;
  }
  const char letter = isSerial(type) ? 'i' : type == ParallelType::Unroll ? 'u' : 'v';
  loops_.push_back(makeLoop(count(loops_), type, extent, fmt::format("{}{}", letter, sameType)));
  return count(loops_) - 1;
}

Nest Loops::bind(const std::vector<int>& axes, LoopSet inUse, AxisValues given) {
  Nest nest;
  for (auto& [axis, index] : given) nest.values[axis] = bounded(nest, axis, index);
  for (const int axis : axes) {
    const ParallelType type = schedule_.axes()[axis].parallel;
    const Expr& extent = sizes_.extents[axis];
    nest.values[axis] = 0;
    if (extent == 1) continue;
    const int loop = isParallel(type) ? static_cast<int>(type) : sequential(type, extent, inUse);
    check<ScheduleError>(
        (inUse & loopBit(loop)) == 0,
        "a reduction runs across {}, but is needed at an index that differs along it",
        nameOf(type));
    inUse |= loopBit(loop);
    if (loops_[loop].extent != 1) nest.loops.push_back(loop);
    nest.values[axis] = bounded(nest, axis, loops_[loop].variable);
  }
  return nest;
}

Expr Loops::bounded(Nest& nest, int axis, const Expr& index) {
  // Past its end, a peeled axis or the outer part of a split makes the whole overrun too, and that
  // is guarded.
  const Origin origin = schedule_.axes()[axis].origin;
  if (origin == Origin::SplitOuter || origin == Origin::Peel) return index;
  if (const auto guard = guardFor(index, sizes_.extents[axis])) {
    addUnique(nest.predicate, *guard);
    addUnique(holes_, *guard);
  }
  return within(index, sizes_.extents[axis]);
}

// Not written as a remainder, so that the row's start cancels out of an address that adds it.
Expr Loops::misalignment(Nest& nest, const LoopAxis& peel) {
  const std::vector<int> along = schedule_.logicalSources(peel.from[0]);
  const std::vector<int> others =
      filtered(schedule_.stage(schedule_.axes()[along[0]].from[0]).logical,
               [&](int axis) { return !contains(along, axis) && !schedule_.axes()[axis].reduced; });
  const Expr start =
      linearize(indexOf(nest, others), pick(sizes_.extents, others)) * sizes_.extents[peel.from[0]];
  return start - floorDiv(start, Expr(peel.from[1])) * peel.from[1];
}

Expr Loops::valueOf(Nest& nest, int axis) {
  if (const auto found = nest.values.find(axis); found != nest.values.end()) return found->second;
  const int next = transformedInto_[axis];
  check<InternalError>(next >= 0, "an axis has no loop");
  const LoopAxis& transform = schedule_.axes()[next];
  const int inner = transform.from[1];
  const Expr made = valueOf(nest, next);
  Expr value;
  if (transform.origin == Origin::Merge) {
    value =
        axis == inner ? mod(made, sizes_.extents[inner]) : floorDiv(made, sizes_.extents[inner]);
  } else if (transform.origin == Origin::Peel) {
    value = bounded(nest, axis, made - misalignment(nest, transform));
  } else {
    value = bounded(nest, axis, recombine(made * sizes_.extents[inner] + valueOf(nest, inner)));
  }
  return nest.values[axis] = value;
}

Index Loops::indexOf(Nest& nest, const std::vector<int>& axes) {
  return mapped(axes, [&](int axis) { return valueOf(nest, axis); });
}

Index Loops::coordinatesOf(const AxisValues& known, const std::vector<int>& axes) const {
  return mapped(axes, [&](int id) {
    if (const auto found = known.find(id); found != known.end()) return found->second;
    const LoopAxis& axis = schedule_.axes()[id];
    if (axis.origin == Origin::Merge) {
      const std::vector<int> inputs = {axis.from[0], axis.from[1]};
      return linearize(coordinatesOf(known, inputs), pick(sizes_.extents, inputs));
    }
    const Expr whole = coordinatesOf(known, {axis.from[0]})[0];
    return axis.origin == Origin::SplitInner ? mod(whole, sizes_.extents[id])
                                             : floorDiv(whole, sizes_.extents[axis.from[1]]);
  });
}

std::vector<int> Loops::select(LoopSet set, bool (*test)(ParallelType)) const {
  std::vector<int> chosen = filtered(positions(loops_), [&](int loop) {
    return loop >= kFirstParallel && (set & loopBit(loop)) != 0 && test(loops_[loop].type);
  });
  std::stable_partition(chosen.begin(), chosen.end(),
                        [&](int loop) { return loops_[loop].type != ParallelType::Vectorize; });
  return chosen;
}

std::vector<int> Loops::parallel(bool (*test)(ParallelType)) const {
  std::vector<int> chosen;
  for (int loop = kFirstSequential - 1; loop >= kFirstParallel; --loop) {
    if (loops_[loop].extent != 1 && test(loops_[loop].type)) chosen.push_back(loop);
  }
  return chosen;
}

bool Loops::guardsHole(const Guard& guard) const { return contains(holes_, guard); }

Index Loops::variables(const std::vector<int>& loops) const {
  return mapped(loops, [&](int loop) { return loops_[loop].variable; });
}

Shape Loops::extents(const std::vector<int>& loops) const {
  return mapped(loops, [&](int loop) { return loops_[loop].extent; });
}

Expr Loops::iterations(const std::vector<int>& loops) const {
  Expr iterations = 1;
  for (const int loop : loops) iterations = iterations * loops_[loop].extent;
  return iterations;
}

Expr Loops::position(const std::vector<int>& loops) const {
  return linearize(variables(loops), extents(loops));
}

}  // namespace braze
