#include "codegen/stash.h"

#include <algorithm>
#include <utility>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"

namespace braze {
namespace {

/// For each value, the reductions and writes that take it with none of those in between.
std::vector<SinkSet> directUsers(const ValueGraph& graph) {
  std::vector<SinkSet> users(graph.size());
  for (ValueId id = graph.size() - 1; id >= 0; --id) {
    const Value& value = graph[id];
    const SinkSet passed = value.sink >= 0 ? SinkSet().set(value.sink) : users[id];
    for (const ValueId operand : value.operands) users[operand] |= passed;
  }
  return users;
}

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

}  // namespace

Stash::Stash(const ValueGraph& graph, const Loops& loops, int64_t steps, Kernel& kernel)
    : graph_(graph), loops_(loops), steps_(steps) {
  if (steps == 0) return;
  const std::vector<SinkSet> users = directUsers(graph);
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Value& read = graph[id];
    const std::vector<int> serial = loops.select(read.loops, isSerial);
    if (read.kind != Value::Kind::Read || !read.after.empty() || serial.size() != 1) continue;
    const Buffer& source = graph.buffers[read.which];
    const PackedTile tile = PackedTile::of(read, source, loops);
    const bool isWhole = tile.width(loops) * source.elementBytes % kMaxAlignment == 0 &&
                         !tile.isUnaligned &&
                         (loopsOf(read.predicate) & loopSetOf(tile.laneLoops())) == 0;
    if (!isWhole || source.space != Buffer::Space::Input || source.written ||
        (loop_ >= 0 && serial[0] != loop_) || !spansPasses(graph, users[id], serial[0]))
      continue;

    loop_ = serial[0];
    check<ScheduleError>(loops[loop_].extent.isConstant(), "a stash needs a known number of steps");
    steps_ = std::min(steps_, loops[loop_].extent.value());
    const int64_t perThread = steps_ * loops.iterations(tile.outer).value() * tile.width(loops);
    kernel.buffers.push_back({.space = Buffer::Space::Shared,
                              .name = fmt::format("stash{}", entries_.size()),
                              .type = source.type,
                              .elementBytes = source.elementBytes,
                              .elements = perThread * loops[Loops::kThreadIndex].extent.value()});
    entries_.emplace(id, Entry{tile, kernel.buffers.back().name});
  }
}

Code Stash::placeOf(const Entry& entry) const {
  std::vector<int> order = {loop_};
  append(order, entry.tile.outer);
  append(order, loops_.parallel(isThread));
  return {entry.buffer + " + ({0})", {loops_.position(order) * entry.tile.width(loops_)}};
}

Predicate Stash::isHeld() const {
  const std::optional<Guard> guard = guardFor(loops_[loop_].variable, steps_);
  return guard ? Predicate{*guard} : Predicate{};
}

Block Stash::fill() const {
  if (entries_.empty()) return {};
  Block step;
  for (const auto& [id, entry] : entries_) {
    const Value& read = graph_[id];
    const int64_t width = entry.tile.width(loops_);
    const Expr offset = substituteLoop(read.index, entry.tile.lane, 0);
    Predicate predicate = read.predicate;
    if (const auto inside = read.span ? guardFor(offset, *read.span) : std::nullopt)
      predicate.push_back(*inside);
    const bool mayStraddle = read.span && knownDivisor(*read.span) % width != 0;
    const Code copy(fmt::format("copyToStash<{}>({{0}}, {} + ({{1}}), {{2}})", width,
                                graph_.buffers[read.which].name),
                    {placeOf(entry), offset, mayStraddle ? *read.span - offset : Expr(width)});
    append(step, inLoops(entry.tile.outer, predicate, {{Call{copy}}}));
  }
  step.push_back({Call{std::string("commitCopies()")}});
  // In a block of its own, the loop does not count as a pass.
  return {{If{{}, inLoops({loop_}, isHeld(), std::move(step))}}};
}

Block Stash::load(ValueId read, const std::string& name, Block fromMemory) const {
  const auto found = entries_.find(read);
  if (found == entries_.end()) return fromMemory;
  const Entry& entry = found->second;
  const Code pack(fmt::format("loadShared<{}>({{0}})", entry.tile.width(loops_)), {placeOf(entry)});
  Block held = inLoops(entry.tile.outer, {{Assign{entry.tile.pack(name, loops_), pack}}});
  if (isHeld().empty()) return held;
  return {{If{isHeld(), std::move(held), std::move(fromMemory)}}};
}

Block Stash::await(ValueId read) {
  const auto found = entries_.find(read);
  if (found == entries_.end() || std::exchange(found->second.awaited, true)) return {};
  const Code wait("awaitStash({0})", {steps_ - 1 - loops_[loop_].variable});
  return inLoops({}, isHeld(), {{Call{wait}}});
}

}  // namespace braze
