#include "codegen/place_values.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "codegen/check_overwrites.h"
#include "codegen/placer.h"
#include "csrc/base/containers.h"

namespace braze::placement {

Kernel Placer::run(const std::vector<ValueId>& early) && {
  scopes_.push_back({-1, neededBy(graph_.results)});
  for (const ValueId read : early) stored(read);
  emit({{Call{std::string("awaitPreviousKernel()")}}});
  const auto awaited = static_cast<ptrdiff_t>(scope().body.size());
  // What no loop varies would otherwise arrive behind the whole stash, and hold up its first step.
  for (ValueId id = 0; id < graph_.size(); ++id) {
    const Value& value = graph_[id];
    const bool isDue = contains(graph_.prefetched, id) ||
                       (!stash_.empty() && value.kind == Kind::Read && value.after.empty());
    if (isDue && serialOf(value.loops).empty()) stored(id);
  }
  emit(stash_.fill());
  // Results that wait for the fewest reductions go first, and inputs are overwritten last.
  const auto overwrites = [&](ValueId write) { return overwritesInput(graph_, write); };
  const Sinks last = filtered(graph_.results, overwrites);
  Sinks first = filtered(graph_.results, std::not_fn(overwrites));
  sortByUpstream(first);
  for (auto write = first.rbegin(); write != first.rend(); ++write) {
    const auto sameLoops = [&](ValueId other) {
      return graph_[other].bound == graph_[*write].bound;
    };
    if (!anyOf(last, sameLoops)) stored(*write);
  }
  placeSinks(
      filtered(graph_.results, [&](ValueId write) { return !scope().values.contains(write); }));
  kernel_.body = std::move(scope().body);
  if (kernel_.random) {
    kernel_.body.insert(kernel_.body.begin() + awaited,
                        {Declare{"const RandomKey", "key", {}, Code("random.resolve()")}});
  }
  return std::move(kernel_);
}

Scope& Placer::scope() { return scopes_.back(); }

void Placer::emit(Block block) {
  std::move(block.begin(), block.end(), std::back_inserter(scope().body));
}

std::vector<int> Placer::tileOf(LoopSet set) const { return loops_.select(set, isRegisterTile); }

std::vector<int> Placer::serialOf(LoopSet set) const { return loops_.select(set, isSerial); }

std::string Placer::freshName(std::string_view stem) {
  return fmt::format("{}_{}", stem, names_++);
}

SinkSet Placer::neededBy(const Sinks& sinks) const {
  SinkSet needed;
  for (const ValueId id : sinks) needed = (needed | graph_[id].upstream).set(graph_[id].sink);
  return needed;
}

void Placer::sortByUpstream(std::vector<ValueId>& values) const {
  const auto depth = [&](ValueId id) {
    return graph_[id].upstream.count() + (graph_[id].sink >= 0);
  };
  std::stable_sort(values.begin(), values.end(),
                   [&](ValueId a, ValueId b) { return depth(a) > depth(b); });
}

/// The innermost open scope whose loop the value varies with.
int Placer::homeOf(const Value& value) const {
  int home = count(scopes_) - 1;
  while (home > 0 && (value.loops & loopBit(scopes_[home].loop)) == 0) --home;
  return home;
}

/// Gives the value a variable in its home scope, unless it has one. The scopes inside that one
/// are set aside meanwhile; their loops are written out later, so they come after it.
Stored& Placer::stored(ValueId id) {
  const int home = homeOf(graph_[id]);
  if (!scopes_[home].values.contains(id)) {
    const int open = graph_[id].fill == Value::Fill::BeforeLoop ? home : home + 1;
    std::vector<Scope> inner(std::make_move_iterator(scopes_.begin() + open),
                             std::make_move_iterator(scopes_.end()));
    scopes_.resize(open);
    place(id);
    std::move(inner.begin(), inner.end(), std::back_inserter(scopes_));
    if (open == home) scopes_[home].values.insert(scopes_[home - 1].values.extract(id));
  }
  return scopes_[home].values.at(id);
}

void Placer::place(ValueId id) {
  switch (graph_[id].kind) {
    case Kind::Read: return placeRead(id);
    case Kind::Scan: return placeScan(id);
    case Kind::Product: return placeProduct(id);
    case Kind::Reduce:
    case Kind::Write: return placeSinks(withCompanions(id));
    default: return placeComputed(id);
  }
}

}  // namespace braze::placement

namespace braze {

Kernel placeValues(const ValueGraph& graph, Loops& loops, const Schedule& schedule,
                   const std::vector<ValueId>& early) {
  return placement::Placer(graph, loops, schedule).run(early);
}

}  // namespace braze
