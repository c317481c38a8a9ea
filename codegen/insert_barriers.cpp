#include "codegen/insert_barriers.h"

#include <utility>

#include "csrc/base/containers.h"

namespace braze {
namespace {

using Use = SharedUse::Kind;

void collectUses(const Statement& statement, std::vector<SharedUse>& uses) {
  if (statement.shared.kind != Use::None) uses.push_back(statement.shared);
  const auto visit = [&](const Block& block) {
    for (const Statement& inner : block) collectUses(inner, uses);
  };
  if (const auto* loop = std::get_if<For>(&statement.what)) visit(loop->body);
  if (const auto* branch = std::get_if<If>(&statement.what)) {
    visit(branch->then);
    visit(branch->otherwise);
  }
}

bool has(const std::vector<SharedUse>& uses, Use kind) {
  return anyOf(uses, [&](const SharedUse& use) { return use.kind == kind; });
}

/// Whether one of `later` must wait for one of `earlier` that another thread made.
bool conflicts(const std::vector<SharedUse>& earlier, const std::vector<SharedUse>& later) {
  return anyOf(earlier, [&](const SharedUse& first) {
    return anyOf(later, [&](const SharedUse& second) {
      const bool bothRead = first.kind == Use::Read && second.kind == Use::Read;
      const bool bothFill =
          first.kind == second.kind && (first.kind == Use::Write || first.kind == Use::WriteAhead);
      return first.buffer == second.buffer && !bothRead && !bothFill;
    });
  });
}

/// Handles a block that all threads run together.
Block withBarriers(Block block, const Loops& loops, bool repeats) {
  Block result;
  std::vector<SharedUse> pending;
  size_t arriveAt = 0;
  const auto synchronize = [&] {
    if (!pending.empty()) result.push_back({Barrier::Block});
    pending.clear();
  };
  for (Statement& statement : block) {
    std::vector<SharedUse> uses;
    collectUses(statement, uses);
    auto* loop = std::get_if<For>(&statement.what);
    const bool hasOwnHazards =
        loop != nullptr && isSerial(loops[loop->loop].type) && conflicts(uses, uses);
    if (hasOwnHazards) {
      synchronize();
      loop->body = withBarriers(std::move(loop->body), loops, /*repeats=*/true);
    } else {
      const auto isDue = [](const SharedUse& use) { return use.kind != Use::WriteAhead; };
      if (conflicts(filtered(pending, isDue), filtered(uses, isDue))) synchronize();
      if (has(uses, Use::Exchange) || has(uses, Use::ClusterExchange)) pending.clear();
      append(pending, uses);
    }
    // A block may be sent values only once it runs, and has read those of the last exchange.
    if (statement.shared.kind == Use::ClusterExchange) {
      result.insert(result.begin() + static_cast<ptrdiff_t>(arriveAt), {Barrier::ClusterArrive});
    }
    result.push_back(std::move(statement));
    if (has(uses, Use::ClusterExchange)) arriveAt = result.size();
  }
  if (repeats) synchronize();
  return result;
}

}  // namespace

Kernel insertBarriers(Kernel kernel, const Loops& loops) {
  kernel.body = withBarriers(std::move(kernel.body), loops, /*repeats=*/false);
  return kernel;
}

}  // namespace braze
