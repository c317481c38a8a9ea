// Reductions across memory, over outer or middle axes: neighbouring threads take neighbouring
// results, a vector of them each. Channel norms hold their input in a block, a cluster or the whole
// grid.
#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "scheduler/access_pattern.h"
#include "scheduler/staged_stores.h"
#include "scheduler/strategies/cover_columns.h"

namespace braze {
namespace {

constexpr ColumnNames kNames = {"reduce_columns", "held_columns", "cluster_columns",
                                "grid_columns"};
constexpr int64_t kLeastOddRun = 128;

void proposeBlocks(const Problem& problem, Band kept, Band reduced, Proposals& proposals) {
  const Band batches = problem.band(problem.rows() & ~kept.dims);
  for (const int64_t across : powersOfTwo(std::max<int64_t>(2, 16 / kept.vector), 256,
                                          ceilDiv(kept.extent, kept.vector))) {
    kept.threads = across;
    const int64_t enough =
        std::max(reduced.extent / reduced.vector / 2, ceilDiv(kWarpSize, across));
    for (const int64_t down :
         powersOfTwo(std::max<int64_t>(1, 128 / across), kMaxThreadsPerBlock / across, enough)) {
      reduced.threads = down;
      Tiling tiling{.bands = {kept, reduced}};
      if (batches.dims != 0) tiling.bands.push_back(batches);
      coverColumns(problem, tiling, 1, kNames, proposals);
    }
  }
}

/// The innermost kept dimensions, which run on in memory, if no vector fits their length: the
/// pixels of an odd image, say. Vectors then need blocks that stay within one sample.
DimSet oddRun(const Problem& problem) {
  const Work& work = problem.work;
  const AccessPattern pattern(work, *work.majorAccesses()[0], problem.rows());
  if (pattern.breaks == 0 || pattern.run < kLeastOddRun || pattern.run % 4 == 0) return 0;
  DimSet run = 0;
  for (auto dims = work.ordered(problem.rows()); work.domain.elements(run) < pattern.run;
       dims.pop_back())
    run |= dimBit(dims.back());
  return run;
}

}  // namespace

Proposals outerReduction(const Problem& problem) {
  const Work& work = problem.work;
  if (problem.columns() == 0 || work.domain.scan != kNoTensor)
    return decline("the kernel shares no reduction");
  if (work.reducesRows()) return decline("the kernel reduces rows too");
  if (problem.rows() == 0 || !problem.canRunFastest(problem.rows()))
    return decline("no large tensor is dense along the kept axes");

  std::vector<Band> kept = problem.vectorized(problem.band(problem.rows()));
  // Narrower vectors leave registers for more of the reduced axis.
  const Band widest = kept[0];
  for (int64_t width = widest.vector / 2; width >= 2 && work.passes() > 1; width /= 2)
    addUnique(kept, {widest.dims, widest.extent, width});
  if (const DimSet run = problem.sizes == Sizes::Exact ? oddRun(problem) : 0; run != 0)
    append(kept, filtered(problem.vectorized(problem.band(run)),
                          [](const Band& band) { return band.vector > 2; }));
  // A tensor that is dense along the reduced axes is transposed in registers.
  std::vector<Band> reduced = {problem.band(problem.columns())};
  for (const Band& band : problem.vectorized(reduced[0])) addUnique(reduced, band);

  Proposals proposals;
  for (const Band& across : kept) {
    for (const Band& down : reduced) proposeBlocks(problem, across, down, proposals);
  }
  if (problem.sizes == Sizes::Exact)
    append(proposals.tilings, withStagedStores(work, proposals.tilings));
  return proposals;
}

}  // namespace braze
