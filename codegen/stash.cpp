#include "codegen/stash.h"

#include <algorithm>
#include <utility>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"

namespace braze {
namespace {

/// Whether one of `users` waits for a reduction over `loop`, and another does not.
bool spansPasses(const ValueGraph& graph, const SinkSet& users, int loop) {
  SinkSet overLoop;
  for (const ValueId id : graph.sinks()) overLoop[graph[id].sink] = contains(graph[id].bound, loop);
  std::vector<SinkSet> awaited;
  for (const ValueId id : graph.sinks()) {
    if (users[graph[id].sink]) addUnique(awaited, graph[id].upstream & overLoop);
  }
  return awaited.size() > 1;
}

/// Whether `value` reads whole, aligned vectors of an input in one serial loop.
bool canStash(const Value& value, const ValueGraph& graph, const Loops& loops) {
  if (value.kind != Value::Kind::Read || !value.after.empty() ||
      loops.select(value.loops, isSerial).size() != 1)
    return false;
  const Buffer& source = graph.buffers[value.which];
  const PackedTile tile = PackedTile::of(value, source, loops);
  return source.space == Buffer::Space::Input && !source.written && !tile.isUnaligned &&
         tile.width(loops) * source.elementBytes % kMaxAlignment == 0 &&
         (loopsOf(value.predicate) & loopSetOf(tile.laneLoops())) == 0;
}

}  // namespace

Stash::Stash(const ValueGraph& graph, const std::vector<SinkSet>& users, const Loops& loops,
             int64_t steps, Kernel& kernel)
    : graph_(graph), loops_(loops), steps_(steps) {
  if (steps == 0) return;
  const auto loopOf = [&](ValueId id) { return loops.select(graph[id].loops, isSerial)[0]; };
  const std::vector<ValueId> reads =
      filtered(positions(users), [&](ValueId id) { return canStash(graph[id], graph, loops); });
  const std::vector<ValueId> reread =
      filtered(reads, [&](ValueId id) { return spansPasses(graph, users[id], loopOf(id)); });
  if (reads.empty() || (reread.empty() && steps == 1)) return;

  kernel.hasRing = isRing_ = reread.empty();
  loop_ = loopOf(isRing_ ? reads[0] : reread[0]);
  check<ScheduleError>(loops[loop_].extent.isConstant(), "a stash needs a known number of steps");
  steps_ = std::min(steps_, loops[loop_].extent.value());
  for (const ValueId id : isRing_ ? reads : reread) {
    if (loopOf(id) == loop_) add(id, kernel);
  }
}

void Stash::add(ValueId read, Kernel& kernel) {
  const Buffer& source = graph_.buffers[graph_[read].which];
  const PackedTile tile = PackedTile::of(graph_[read], source, loops_);
  const int64_t perThread = steps_ * loops_.iterations(tile.outer).value() * tile.width(loops_);
  kernel.buffers.push_back({.space = Buffer::Space::Shared,
                            .name = fmt::format("stash{}", entries_.size()),
                            .type = source.type,
                            .elementBytes = source.elementBytes,
                            .elements = perThread * loops_[Loops::kThreadIndex].extent.value()});
  entries_.emplace(read, Entry{tile, kernel.buffers.back().name});
}

Code Stash::placeOf(const Entry& entry, const Expr& step) const {
  std::vector<int> order = entry.tile.outer;
  append(order, loops_.parallel(isThread));
  const Expr place = (isRing_ ? mod(step, steps_) : step) * loops_.iterations(order);
  return {entry.buffer + " + ({0})", {(place + loops_.position(order)) * entry.tile.width(loops_)}};
}

Block Stash::copies(const Expr& step) const {
  const auto atStep = [&](const Expr& e) { return substituteLoop(e, loop_, step); };
  Block block;
  for (const auto& [id, entry] : entries_) {
    const Value& read = graph_[id];
    const int64_t width = entry.tile.width(loops_);
    const Expr offset = atStep(substituteLoop(read.index, entry.tile.lane, 0));
    Predicate predicate = mapped(read.predicate, [&](const Guard& guard) {
      return Guard{atStep(guard.index), guard.extent};
    });
    if (read.span) append(predicate, predicateFor(offset, *read.span));
    const Code source(graph_.buffers[read.which].name + " + ({0})", {offset});
    Code copy(fmt::format("copyToStash<{}>({{0}}, {{1}})", width), {placeOf(entry, step), source});
    if (read.span && knownDivisor(*read.span) % width != 0) {
      copy.content = fmt::format("copyUpToEnd<{}>({{0}}, {{1}}, {{2}})", width);
      copy.arguments.emplace_back(*read.span - offset);
    }
    append(block, inLoops(entry.tile.outer, predicate, {{Call{copy}}}));
  }
  return block;
}

Block Stash::fill() const {
  if (entries_.empty()) return {};
  const Statement commit{Call{std::string("commitCopies()")}};
  Block block;
  if (isRing_) {
    for (int64_t step = 0; step + 1 < steps_; ++step) {
      append(block, copies(step));
      block.push_back(commit);
    }
    return block;
  }
  const Expr& step = loops_[loop_].variable;
  block = copies(step);
  block.push_back(commit);
  // In a block of its own, the loop does not count as a pass.
  return {{If{{}, inLoops({loop_}, predicateFor(step, steps_), std::move(block))}}};
}

/// A ring first starts to fill the place that the last step has left.
Block Stash::await(Entry& entry, int pass) {
  const Loop& loop = loops_[loop_];
  if (!isRing_) {
    if (std::exchange(entry.awaited, true)) return {};
    return {{Call{Code("awaitStash({0})", {steps_ - 1 - loop.variable})}}};
  }
  if (std::exchange(ringPass_, pass) == pass) return {};
  const Expr ahead = loop.variable + (steps_ - 1);
  Block block = inLoops({}, predicateFor(ahead, loop.extent), copies(within(ahead, loop.extent)));
  block.push_back({Call{std::string("commitCopies()")}});
  block.push_back({Call{fmt::format("awaitCopies<{}>()", steps_ - 1)}});
  return block;
}

Block Stash::load(ValueId read, const std::string& name, int pass, Block fromMemory) {
  const auto found = entries_.find(read);
  if (found == entries_.end() || (isRing_ && (pass < 0 || (ringPass_ >= 0 && ringPass_ != pass))))
    return fromMemory;
  Entry& entry = found->second;
  const Expr& step = loops_[loop_].variable;
  const Code pack(fmt::format("loadShared<{}>({{0}})", entry.tile.width(loops_)),
                  {placeOf(entry, step)});
  Block held = await(entry, pass);
  append(held, inLoops(entry.tile.outer, {{Assign{entry.tile.pack(name, loops_), pack}}}));
  const Predicate isHeld = isRing_ ? Predicate{} : predicateFor(step, steps_);
  if (isHeld.empty()) return held;
  return {{If{isHeld, std::move(held), std::move(fromMemory)}}};
}

}  // namespace braze
