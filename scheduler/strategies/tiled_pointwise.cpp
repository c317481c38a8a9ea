// A two-dimensional tile for each thread. What varies along only one side is loaded and computed
// once for the tile, and a tensor that is dense along the second side is transposed in registers.
#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "scheduler/access_pattern.h"
#include "scheduler/strategies/strategy.h"

namespace braze {
namespace {

constexpr int kMaxSides = 4;

bool gains(const Work& work, DimSet fast, DimSet slow) {
  const auto isOneSided = [&](DimSet dims) { return ((dims & fast) == 0) != ((dims & slow) == 0); };
  return anyOf(work.arithmetic,
               [&](const Arithmetic& arithmetic) { return isOneSided(arithmetic.dims); }) ||
         anyOf(work.accesses, [&](const Access& access) {
           return isOneSided(access.dims) || runsAlong(work, access, slow);
         });
}

void proposeTiles(const Problem& problem, DimSet fastDims, DimSet slowDims, Proposals& proposals) {
  const Band batch = problem.band(problem.rows() & ~fastDims & ~slowDims, INT64_MAX);
  for (Band fast : problem.vectorizedOrPeeled(problem.band(fastDims))) {
    for (Band slow : problem.vectorized(problem.band(slowDims, INT64_MAX))) {
      const bool transposes = slow.vector > 1 || problem.canRunFastest(slowDims);
      for (const int64_t across : powersOfTwo(transposes ? 4 : 32, transposes ? 32 : 256,
                                              ceilDiv(fast.extent, fast.vector))) {
        for (const int64_t threads : powersOfTwo(std::max<int64_t>(128, across),
                                                 problem.sizes == Sizes::Exact ? 256 : 128)) {
          fast.threads = across;
          slow.threads = threads / across;
          for (const int64_t unroll :
               powersOfTwo(1, 16 / slow.vector, ceilDiv(slow.extent, slow.vector * slow.threads))) {
            slow.unroll = unroll;
            proposals.tilings.push_back({transposes ? "transpose" : "tiled", {fast, slow, batch}});
          }
        }
      }
    }
  }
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
