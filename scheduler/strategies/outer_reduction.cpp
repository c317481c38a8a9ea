// Reductions across memory, over outer or middle axes: neighbouring threads take neighbouring
// results, a vector of them each. Channel norms hold their input in a block, a cluster or the whole
// grid.
#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "scheduler/staged_stores.h"
#include "scheduler/strategies/cover_columns.h"

namespace braze {
namespace {

constexpr ColumnNames kNames = {"reduce_columns", "held_columns", "cluster_columns",
                                "grid_columns"};

void proposeBlocks(const Problem& problem, Band kept, Band reduced, Proposals& proposals) {
  for (const int64_t across : powersOfTwo(std::max<int64_t>(2, 16 / kept.vector), 256,
                                          ceilDiv(kept.extent, kept.vector))) {
    kept.threads = across;
    const int64_t enough =
        std::max(reduced.extent / reduced.vector / 2, ceilDiv(kWarpSize, across));
    for (const int64_t down :
         powersOfTwo(std::max<int64_t>(1, 128 / across), kMaxThreadsPerBlock / across, enough)) {
      reduced.threads = down;
      coverColumns(problem, {.bands = {kept, reduced}}, 1, kNames, proposals);
    }
  }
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
