// Sums over rows and over columns in one pass, as in the backward of a norm. A block holds whole
// rows, a few at a time, while each thread keeps the running sums of its columns; the grid joins
// those last. Rows that are not summed together, such as those of different samples, get blocks of
// their own. Either the rows or the columns may run along memory.
#include <utility>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "scheduler/staged_stores.h"
#include "scheduler/strategies/cover_columns.h"

namespace braze {
namespace {

constexpr int64_t kMaxColumnsPerThread = 32;
constexpr int64_t kMaxTile = 2 * kMaxColumnsPerThread;

/// `position` is that of the rows among the bands.
void proposeGrids(const Problem& problem, const Band& columns, Band rows, int position,
                  Proposals& proposals) {
  const DeviceDescription& device = problem.device;
  const Band batches = problem.band(problem.rows() & ~rows.dims);
  const auto propose = [&](int resident) {
    Tiling tiling{"rows_and_columns", {columns, columns}, resident};
    tiling.bands[position] = rows;
    if (batches.dims != 0) tiling.bands.push_back(batches);
    proposals.tilings.push_back(tiling);
    tiling.packed = resident > 0 && mayKeepPacked(problem.work, 2 * columns.tile() * rows.tile());
    if (tiling.packed) proposals.tilings.push_back(std::move(tiling));
  };
  const int64_t threads = columns.threads * rows.threads;
  const int64_t useful = ceilDiv(rows.extent, rows.perBlock());
  rows.blocks = 1;
  // A few more blocks than fit at once would double the time.
  const int64_t together = ceilDiv(batches.extent, device.multiprocessors);
  propose(together == 2 && together * threads <= device.threadsPerMultiprocessor ? 2 : 0);
  if (!device.cooperativeLaunch || useful == 1) return;
  for (int resident = 1; resident <= kMaxGridBlocksPerMultiprocessor &&
                         resident * threads <= device.threadsPerMultiprocessor;
       ++resident) {
    rows.blocks = std::min(useful, int64_t{resident} * device.multiprocessors / batches.extent);
    if (rows.blocks <= 1) continue;
    propose(resident);
    if (rows.blocks == useful) break;
  }
}

void proposeAlongColumns(const Problem& problem, Band rows, Proposals& proposals) {
  for (Band columns : problem.vectorized(problem.band(problem.columns()))) {
    const int64_t packs = ceilDiv(columns.extent, columns.vector);
    for (const int64_t across : threadsAlongRow(packs)) {
      columns.threads = across;
      columns.unroll = ceilDiv(packs, across);
      columns.blocks = 1;
      if (columns.tile() > kMaxColumnsPerThread) continue;
      for (const int64_t down : powersOfTwo(ceilDiv(128, across), kMaxThreadsPerBlock / across)) {
        rows.threads = down;
        for (const int64_t unroll : powersOfTwo(1, kMaxTile / std::max<int64_t>(columns.tile(), 8),
                                                ceilDiv(rows.extent, down))) {
          rows.unroll = unroll;
          proposeGrids(problem, columns, rows, 1, proposals);
        }
      }
    }
  }
}

/// As for a norm over the channels of images that are not channels-last.
void proposeAlongRows(const Problem& problem, const Band& summed, Proposals& proposals) {
  Band columns = problem.band(problem.columns());
  columns.blocks = 1;
  for (Band rows : problem.vectorized(summed)) {
    for (const int64_t across : powersOfTwo(std::max<int64_t>(2, 16 / rows.vector), 256,
                                            ceilDiv(rows.extent, rows.vector))) {
      rows.threads = across;
      for (const int64_t down :
           powersOfTwo(ceilDiv(128, across), kMaxThreadsPerBlock / across, columns.extent)) {
        columns.threads = down;
        columns.unroll = ceilDiv(columns.extent, down);
        if (columns.unroll <= kMaxColumnsPerThread && columns.unroll * rows.vector <= kMaxTile)
          proposeGrids(problem, columns, rows, 0, proposals);
      }
    }
  }
}

}  // namespace

Proposals rowsAndColumns(const Problem& problem) {
  const Work& work = problem.work;
  if (!work.reducesRows()) return decline("the kernel reduces along one side only");
  const Band rows = problem.band(work.summedRows(), INT64_MAX);
  Proposals proposals{.declined = "no large tensor is dense along rows that fit in one block"};
  // Sums that do not wait for each other can change roles, and the Domain that has them so will do.
  const bool isOrdered =
      anyOf(work.collectives, [](const Collective& each) { return each.pass > 0; });
  if ((isOrdered || work.passes() > 1) && problem.canRunFastest(rows.dims)) {
    proposeAlongRows(problem, rows, proposals);
    if (problem.sizes == Sizes::Exact)
      append(proposals.tilings, withStagedStores(work, proposals.tilings));
  }
  if (problem.canRunFastest(problem.columns())) proposeAlongColumns(problem, rows, proposals);
  return proposals;
}

}  // namespace braze
