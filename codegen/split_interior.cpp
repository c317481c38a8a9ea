#include "codegen/split_interior.h"

#include <optional>
#include <utility>

#include "csrc/base/containers.h"

namespace braze {
namespace {

/// Fewer tests than this are not worth compiling the code twice.
constexpr int64_t kManyGuards = 8;

/// The least and the greatest index that a guard tests in one register tile. They still vary with
/// the tile's loops in which the index is not linear.
struct Span {
  Expr low;
  Expr high;
  Expr extent;

  [[nodiscard]] bool covers(const Span& other) const {
    const auto isAtMost = [](const Expr& a, const Expr& b) {
      return (b - a).isConstant() && (b - a).value() >= 0;
    };
    return isAtMost(low, other.low) && isAtMost(other.high - other.extent, high - extent);
  }
};

Span spanOf(const Guard& guard, const Loops& loops) {
  const Expr index = unmarked(guard.index);
  Span span{index, index, guard.extent};
  for (const int loop : loops.select(index.loops(), isRegisterTile)) {
    const std::optional<int64_t> step = strideAlong(index, loop);
    if (!step) continue;
    const Expr last = loops[loop].extent - 1;
    span.low = substituteLoop(span.low, loop, *step > 0 ? 0 : last);
    span.high = substituteLoop(span.high, loop, *step > 0 ? last : 0);
  }
  return span;
}

/// Adds the guards under which `index` is below `extent` throughout the register tile.
void addForWholeTile(const Expr& index, const Expr& extent, const Loops& loops, Predicate& guards) {
  const std::vector<int> tile = loops.select(index.loops(), isRegisterTile);
  if (tile.empty()) {
    addUnique(guards, {index, extent});
    return;
  }
  for (int64_t i = 0; i < loops[tile[0]].extent.value(); ++i)
    addForWholeTile(substituteLoop(index, tile[0], i), extent, loops, guards);
}

template <class Visit>
void forEachPredicate(Code& code, const Visit& visit) {
  if (auto* predicate = std::get_if<Predicate>(&code.content)) visit(*predicate);
  for (Code& argument : code.arguments) forEachPredicate(argument, visit);
}

/// Also drops the branches that are never taken once `visit` has emptied their predicate.
template <class Visit>
void forEachPredicate(Block& block, const Visit& visit) {
  for (Statement& statement : block) {
    std::visit(Overloaded{[&](Declare& declare) {
                            if (declare.value) forEachPredicate(*declare.value, visit);
                          },
                          [&](Assign& assign) { forEachPredicate(assign.value, visit); },
                          [&](Call& call) { forEachPredicate(call.call, visit); },
                          [&](For& loop) { forEachPredicate(loop.body, visit); },
                          [&](If& branch) {
                            visit(branch.predicate);
                            if (branch.predicate.empty()) branch.otherwise.clear();
                            forEachPredicate(branch.then, visit);
                            forEachPredicate(branch.otherwise, visit);
                          },
                          [](Barrier /*barrier*/) {}},
               statement.what);
  }
}

/// Whether each thread can run it by itself, and only once.
bool isOneTile(const Block& block, const Loops& loops) {
  return allOf(block, [&](const Statement& statement) {
    if (const auto* loop = std::get_if<For>(&statement.what))
      return !isSerial(loops[loop->loop].type) && isOneTile(loop->body, loops);
    if (const auto* branch = std::get_if<If>(&statement.what))
      return isOneTile(branch->then, loops) && isOneTile(branch->otherwise, loops);
    return !statement.together && statement.shared.kind == SharedUse::Kind::None &&
           !std::holds_alternative<Barrier>(statement.what);
  });
}

void splitTile(Block& tile, const Loops& loops) {
  Predicate holes;
  forEachPredicate(tile, [&](const Predicate& predicate) {
    for (const Guard& guard : predicate) {
      if (loops.guardsHole(guard) && !readsData(guard.index)) addUnique(holes, guard);
    }
  });
  const int64_t tests = loops.iterations(loops.select(loopsOf(holes), isRegisterTile)).value();
  if (tests < kManyGuards) return;

  const auto spans = mapped(holes, [&](const Guard& hole) { return spanOf(hole, loops); });
  Predicate isInterior;
  for (const Span& span : spans) {
    if (!provablyNonNegative(span.low)) addForWholeTile(span.low, span.extent, loops, isInterior);
    addForWholeTile(span.high, span.extent, loops, isInterior);
  }
  if (2 * count(isInterior) > tests) return;

  Block interior = tile;
  forEachPredicate(interior, [&](Predicate& predicate) {
    std::erase_if(predicate, [&](const Guard& guard) {
      const Span span = spanOf(guard, loops);
      return anyOf(spans, [&](const Span& known) { return known.covers(span); });
    });
  });
  tile = {{If{isInterior, std::move(interior), std::move(tile), /*byWarps=*/true}}};
}

void splitTiles(Block& block, const Loops& loops) {
  if (isOneTile(block, loops)) return splitTile(block, loops);
  for (Statement& statement : block) {
    auto* loop = std::get_if<For>(&statement.what);
    if (loop != nullptr && isSerial(loops[loop->loop].type)) splitTiles(loop->body, loops);
  }
}

}  // namespace

Kernel splitInterior(Kernel kernel, const Loops& loops, bool onlyInLoops) {
  if (!onlyInLoops || !isOneTile(kernel.body, loops)) splitTiles(kernel.body, loops);
  return kernel;
}

}  // namespace braze
