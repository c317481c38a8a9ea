// Sums over rows and over columns in one pass, as in the backward of a norm. A block holds whole
// rows, a few at a time, while each thread keeps the running sums of its columns; the grid joins
// those last. Rows that are not summed together, such as those of different samples, get blocks of
// their own.
#include <utility>

#include "csrc/base/arithmetic.h"
#include "scheduler/strategies/cover_columns.h"

namespace braze {
namespace {

constexpr int64_t kMaxColumnsPerThread = 32;

void proposeGrids(const Problem& problem, const Band& columns, Band rows, Proposals& proposals) {
  const DeviceDescription& device = problem.device;
  const Band batches = problem.band(problem.rows() & ~rows.dims);
  const auto propose = [&](int resident) {
    Tiling tiling{"rows_and_columns", {columns, rows}, resident};
    if (batches.dims != 0) tiling.bands.push_back(batches);
    proposals.tilings.push_back(tiling);
    tiling.packed = resident > 0 && mayKeepPacked(problem.work, 2 * columns.tile() * rows.unroll);
    if (tiling.packed) proposals.tilings.push_back(std::move(tiling));
  };
  const int64_t threads = columns.threads * rows.threads;
  const int64_t useful = ceilDiv(rows.extent, rows.threads * rows.unroll);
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

}  // namespace

Proposals rowsAndColumns(const Problem& problem) {
  if (!problem.work.reducesRows()) return decline("the kernel reduces along one side only");
  if (!problem.canRunFastest(problem.columns()))
    return decline("no large tensor is dense along the rows");
  Proposals proposals{.declined = "a row does not fit in the registers of one block"};
  Band rows = problem.band(problem.work.summedRows(), INT64_MAX);
  for (Band columns : problem.vectorized(problem.band(problem.columns()))) {
    const int64_t packs = ceilDiv(columns.extent, columns.vector);
    for (const int64_t across : threadsAlongRow(packs)) {
      columns.threads = across;
      columns.unroll = ceilDiv(packs, across);
      columns.blocks = 1;
      if (columns.tile() > kMaxColumnsPerThread) continue;
      for (const int64_t down : powersOfTwo(ceilDiv(128, across), kMaxThreadsPerBlock / across)) {
        rows.threads = down;
        for (const int64_t unroll :
             powersOfTwo(1, 2 * kMaxColumnsPerThread / std::max<int64_t>(columns.tile(), 8),
                         ceilDiv(rows.extent, down))) {
          rows.unroll = unroll;
          proposeGrids(problem, columns, rows, proposals);
        }
      }
    }
  }
  return proposals;
}

}  // namespace braze
