#include "scheduler/candidates.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

#include "csrc/base/containers.h"
#include "csrc/base/interrupt.h"
#include "scheduler/cost_model.h"
#include "scheduler/kernel_size.h"
#include "scheduler/strategies/stash_passes.h"
#include "scheduler/tally.h"

namespace braze {
namespace {

struct Strategy {
  std::string_view name;
  Proposals (*propose)(const Problem&);
};

constexpr std::array kStrategies = {
    Strategy{"flat pointwise", flatPointwise},      Strategy{"tiled pointwise", tiledPointwise},
    Strategy{"inner reduction", innerReduction},    Strategy{"outer reduction", outerReduction},
    Strategy{"rows and columns", rowsAndColumns},   Strategy{"scan", scanAlongColumns},
    Strategy{"matrix times vectors", matrixVector}, Strategy{"tiled product", tiledProduct}};

/// A band without dimensions gives no loops, so it can have no threads.
Tiling withoutIdleBands(Tiling tiling) {
  for (Band& band : tiling.bands) {
    if (band.dims == 0) band = {};
  }
  return tiling;
}

/// Left to itself, the compiler spends what packing saves on unpacking early.
int mostResidentBlocks(const Work& work, const Tiling& tiling, Sizes sizes,
                       const DeviceDescription& device) {
  const double registers = tally(work, tiling, sizes, device, {}).registers;
  return device.residentBlocks(tiling.threads(), std::lround(registers));
}

/// Loops of one kind and extent are told apart by their order alone. So a tensor that has only one
/// of two such bands may take the other's loop, and then reads an input at another index than the
/// one that it is overwritten at.
bool confusesOverwrite(const Work& work, const Tiling& tiling) {
  if (!work.overwritesInput) return false;
  for (const Band& a : tiling.bands) {
    for (const Band& b : std::span(tiling.bands.data(), &a)) {
      const auto isAlike = [](int64_t x, int64_t y) { return x > 1 && x == y; };
      const auto hasJustOne = [&](const Access& access) {
        return access.writes && ((access.dims & a.dims) == 0) != ((access.dims & b.dims) == 0);
      };
      if ((isAlike(a.vector, b.vector) || isAlike(a.unroll, b.unroll)) &&
          anyOf(work.accesses, hasJustOne))
        return true;
    }
  }
  return false;
}

bool isFaster(const RankedTiling& a, const RankedTiling& b) {
  return a.microseconds < b.microseconds;
}

/// The order among one strategy's tilings depends on the class of sizes alone, so that a class has
/// one kernel. Their times are then scaled to the real sizes.
std::vector<RankedTiling> estimated(const std::shared_ptr<const Work>& work,
                                    std::vector<Tiling> tilings, Sizes sizes,
                                    const DeviceDescription& device) {
  std::vector<RankedTiling> ranked;
  for (Tiling& proposed : tilings) {
    Tiling tiling = withoutIdleBands(std::move(proposed));
    if (confusesOverwrite(*work, tiling)) continue;
    if (tiling.packed && tiling.residentBlocks == 0)
      tiling.residentBlocks = mostResidentBlocks(*work, tiling, sizes, device);
    const double time = estimate(*work, tiling, sizes, device);
    if (std::isfinite(time)) ranked.push_back({work, std::move(tiling), time});
  }
  if (ranked.empty()) return ranked;
  RankedTiling best = *std::min_element(ranked.begin(), ranked.end(), isFaster);
  for (Band& band : best.tiling.bands)
    band.extent = work->domain.elements(band.dims) + (band.peeled ? band.vector - 1 : 0);
  const double scale = estimate(*work, best.tiling, sizes, device) / best.microseconds;
  for (RankedTiling& entry : ranked) entry.microseconds *= scale;
  return ranked;
}

}  // namespace

Ranking rankTilings(const Fusion& fusion, const DeviceDescription& device, Sizes sizes) {
  checkInterrupt();
  if (!isShortEnough(fusion)) return {.declined = "the kernel is too large\n"};
  const AxisMap map(fusion);
  Ranking ranking;
  for (const Reference reference : domainReferences(fusion, map)) {
    // Unrolled reductions bake in their lengths, so for a class of sizes they are the last resort.
    if (!reference.combines && !ranking.tilings.empty() && sizes == Sizes::Class) break;
    std::optional<Domain> domain = makeDomain(fusion, map, reference);
    std::optional<Work> traced = domain ? traceWork(fusion, std::move(*domain)) : std::nullopt;
    if (!traced) continue;
    const auto work = std::make_shared<const Work>(std::move(*traced));
    for (const Strategy& strategy : kStrategies) {
      Proposals proposals = strategy.propose({*work, device, sizes});
      if (proposals.tilings.empty())
        ranking.declined.append(strategy.name).append(": ").append(proposals.declined).append("\n");
      append(proposals.tilings, withStashes({*work, device, sizes}, proposals.tilings));
      append(ranking.tilings, estimated(work, std::move(proposals.tilings), sizes, device));
    }
  }
  std::stable_sort(ranking.tilings.begin(), ranking.tilings.end(), isFaster);
  return ranking;
}

}  // namespace braze
