#include "codegen/build_window.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "codegen/memory_access.h"
#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "scheduler/window.h"

namespace braze {
namespace {

/// Each subset of a tile's loops is tried, and each of its iterations.
constexpr int kMaxTileLoops = 4;
constexpr int64_t kMaxLanes = 64;

/// An offset as a `start` that some loops share, and each iteration's `place` from there.
struct Parted {
  Expr start;
  Expr place;
};

/// Whether the compiler knows `e` once the `lanes` are unrolled.
bool followsFrom(LoopSet lanes, const Expr& e) {
  bool follows = (e.loops() & ~lanes) == 0;
  forEachAtom(e, [&](const AtomPtr& atom) {
    follows &= atom->kind != Atom::Kind::Symbol && atom->kind != Atom::Kind::Data;
  });
  return follows;
}

std::optional<Parted> part(const Expr& offset, LoopSet lanes) {
  const Expr plain = recombine(withoutMarksOver(lanes, offset));
  Expr place = plain.constantTerm();
  for (const Term& term : plain.terms()) {
    const Expr each(0, {term});
    if ((each.loops() & lanes) != 0) place = place + each;
  }
  if (!followsFrom(lanes, place)) return std::nullopt;
  return Parted{plain - place, place};
}

/// The least and the greatest `place` of the iterations that the guards may let through.
std::optional<std::pair<int64_t, int64_t>> rangeOf(const Expr& place, const Predicate& predicate,
                                                   const std::vector<int>& lanes,
                                                   const Loops& loops) {
  const Predicate known = filtered(predicate, [&](const Guard& guard) {
    return guard.extent.isConstant() && followsFrom(loopSetOf(lanes), guard.index);
  });
  std::vector<int64_t> places;
  for (int64_t iteration = 0; iteration < loops.iterations(lanes).value(); ++iteration) {
    const Index index = delinearize(iteration, loops.extents(lanes));
    const auto now = [&](const Expr& e) {
      return evaluate(e,
                      [&](const Atom& loop) { return index[positionOf(lanes, loop.id)].value(); });
    };
    const auto holds = [&](const Guard& guard) {
      return now(guard.index) >= 0 && now(guard.index) < guard.extent.value();
    };
    if (allOf(known, holds)) places.push_back(now(place));
  }
  if (places.empty()) return std::nullopt;
  return std::pair(std::ranges::min(places), std::ranges::max(places));
}

struct Choice {
  Parted offset;
  Window window;
  int64_t loads;  ///< for the whole tile
};

std::optional<Choice> cheapestWindow(const Value& read, const Buffer& buffer, const Loops& loops,
                                     int64_t slices) {
  const PackedTile plain = PackedTile::of(read, buffer, loops);
  if (plain.width(loops) * buffer.elementBytes >= kMaxAlignment) return std::nullopt;
  const int64_t plainLoads = loops.iterations(plain.outer).value();
  const std::vector<int> tile = loops.select(read.index.loops(), isRegisterTile);
  std::optional<Choice> best;
  for (int subset = 1; count(tile) <= kMaxTileLoops && subset < 1 << count(tile); ++subset) {
    const std::vector<int> lanes =
        filtered(tile, [&](int loop) { return (subset >> positionOf(tile, loop) & 1) != 0; });
    const int64_t iterations = loops.iterations(lanes).value();
    const auto offset = iterations <= kMaxLanes ? part(read.index, loopSetOf(lanes)) : std::nullopt;
    const auto range = offset ? rangeOf(offset->place, read.predicate, lanes, loops) : std::nullopt;
    if (!range) continue;
    const int64_t aligned =
        std::gcd(knownDivisor(unmarked(offset->start)), buffer.alignment / buffer.elementBytes);
    const Window window = Window::covering(range->first, range->second, aligned);
    if (window.vectors > iterations) continue;
    const int64_t loads = window.vectors * (loops.iterations(tile).value() / iterations);
    if (loads <= plainLoads && Window::pays(loads, plainLoads * std::min(slices, window.width)) &&
        (!best || loads < best->loads))
      best = {*offset, window, loads};
  }
  return best;
}

}  // namespace

std::optional<ValueId> buildWindowedRead(ValueGraph& graph, Loops& loops, const Value& read,
                                         const Expr& span, int64_t slices) {
  const std::optional<Choice> choice =
      cheapestWindow(read, graph.buffers[read.which], loops, slices);
  if (!choice) return std::nullopt;

  const auto& [start, place] = choice->offset;
  const auto [first, width, vectors] = choice->window;
  const std::vector<int> bound = {loops.sequential(ParallelType::Unroll, vectors, start.loops()),
                                  loops.sequential(ParallelType::Vectorize, width, start.loops())};
  Value whole = read;
  whole.index = start + first + loops.position(bound);
  whole.predicate = guardsOf(start);
  append(whole.predicate, predicateFor(whole.index, span));
  // An iteration that its guard stops may have any place.
  return graph.add({.kind = Value::Kind::Pick,
                    .dtype = read.dtype,
                    .operands = {graph.add(std::move(whole))},
                    .index = mod(place - first, vectors * width),
                    .bound = bound});
}

}  // namespace braze
