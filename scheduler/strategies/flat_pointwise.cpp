// All dimensions as one axis, in the order of memory. Vectors may span rows, so odd sizes cost
// little.
#include "csrc/base/arithmetic.h"
#include "scheduler/strategies/strategy.h"

namespace braze {

Proposals flatPointwise(const Problem& problem) {
  if (problem.columns() != 0) return decline("the kernel reduces or scans");
  Proposals proposals;
  std::vector<Band> bands = problem.vectorized(problem.band(problem.rows(), INT64_MAX));
  // A thread that loops over a short reduction may have no registers for a vector of results.
  if (problem.work.domain.dimsWith(Dim::Role::Nested) != 0)
    bands.push_back({bands[0].dims, bands[0].extent});
  for (Band band : bands) {
    for (const int64_t threads : powersOfTwo(128, problem.sizes == Sizes::Exact ? 512 : 128)) {
      band.threads = threads;
      for (const int64_t unroll : powersOfTwo(1, 8, ceilDiv(band.extent, band.vector * threads))) {
        band.unroll = unroll;
        proposals.tilings.push_back({"pointwise", {band}});
      }
    }
  }
  return proposals;
}

}  // namespace braze
