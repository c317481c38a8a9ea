// A two-dimensional tile for each thread. What varies along only one side is loaded and computed
// once for the tile, and a tensor that is dense along the second side is transposed in registers.
#include <algorithm>
#include <utility>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "scheduler/access_pattern.h"
#include "scheduler/staged_stores.h"
#include "scheduler/strategies/strategy.h"

namespace braze {
namespace {

constexpr int kMaxSides = 4;
/// A second side so short, such as the colours of an image, leaves the threads to the first.
constexpr int64_t kShortSide = 32;

bool gains(const Work& work, DimSet fast, DimSet slow) {
  const auto isOneSided = [&](DimSet dims) { return ((dims & fast) == 0) != ((dims & slow) == 0); };
  return anyOf(work.arithmetic,
               [&](const Arithmetic& arithmetic) { return isOneSided(arithmetic.dims); }) ||
         anyOf(work.accesses, [&](const Access& access) {
           return isOneSided(access.dims) || runsAlong(work, access, slow);
         });
}

std::vector<Tiling> tilesOver(const Problem& problem, DimSet fastDims, DimSet slowDims) {
  std::vector<Tiling> tilings;
  const Band batch = problem.band(problem.rows() & ~fastDims & ~slowDims, INT64_MAX);
  for (Band fast : problem.vectorizedOrPeeled(problem.band(fastDims))) {
    for (Band slow : problem.vectorized(problem.band(slowDims, INT64_MAX))) {
      const bool transposes = slow.vector > 1 || problem.canRunFastest(slowDims);
      const int64_t widest = transposes && slow.extent > kShortSide ? 32 : 256;
      for (const int64_t across :
           powersOfTwo(transposes ? 4 : 32, widest, ceilDiv(fast.extent, fast.vector))) {
        for (const int64_t threads : powersOfTwo(std::max<int64_t>(128, across),
                                                 problem.sizes == Sizes::Exact ? 256 : 128)) {
          fast.threads = across;
          slow.threads = threads / across;
          const int64_t all = ceilDiv(slow.extent, slow.vector * slow.threads);
          for (const int64_t unroll : powersOfTwo(1, 16 / slow.vector, all)) {
            slow.unroll = std::min(unroll, all);
            tilings.push_back({transposes ? "transpose" : "tiled", {fast, slow, batch}});
          }
        }
      }
    }
  }
  return tilings;
}

void proposeTiles(const Problem& problem, DimSet fast, DimSet slow, Proposals& proposals) {
  std::vector<Tiling> tilings = tilesOver(problem, fast, slow);
  append(proposals.tilings, tilings);
  if (problem.sizes != Sizes::Exact) return;
  // Once the stores are staged, the threads are free to follow the loads.
  if (problem.canRunFastest(slow)) append(tilings, tilesOver(problem, slow, fast));
  append(proposals.tilings, withStagedStores(problem.work, std::move(tilings)));
}

}  // namespace

Proposals tiledPointwise(const Problem& problem) {
  const Work& work = problem.work;
  if (problem.columns() != 0) return decline("the kernel reduces or scans");
  if (work.domain.dimsWith(Dim::Role::Loose) != 0)
    return decline("the outputs have unrelated shapes");
  Proposals proposals{.declined = "every tensor is laid out alike"};
  std::vector<int> outer = work.ordered(problem.rows());
  DimSet fast = 0;
  for (int sides = 0; outer.size() > 1 && sides < kMaxSides; ++sides) {
    fast |= dimBit(outer.back());
    outer.pop_back();
    std::vector<DimSet> choices = {problem.rows() & ~fast};
    for (const int dim : outer) addUnique(choices, dimBit(dim));
    for (const DimSet slow : choices) {
      if (gains(work, fast, slow)) proposeTiles(problem, fast, slow, proposals);
    }
  }
  return proposals;
}

}  // namespace braze
