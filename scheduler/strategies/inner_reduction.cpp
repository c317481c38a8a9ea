// Reductions along memory: neighbouring threads share a row. A norm keeps the row in their
// registers, a short row takes a few lanes, and a long one a cluster or the whole grid.
#include "csrc/base/arithmetic.h"
#include "scheduler/strategies/cover_columns.h"

namespace braze {
namespace {

constexpr ColumnNames kNames = {"reduce_rows", "held_rows", "cluster_rows", "grid_rows"};
constexpr int64_t kCoarseColumns = 2048;
constexpr int64_t kMaxTileOfShortRows = 32;

/// Scalar loads pay for each idle lane, so their longer rows have a class between the powers of
/// two.
int64_t shortRowClass(int64_t length, int64_t vector) {
  if (length <= 16) return length <= 4 && vector == 1 ? 4 : 16;
  const int64_t power = ceilPowerOfTwo(length);
  return vector == 1 && length > 256 && length <= power / 4 * 3 ? power / 4 * 3 : power;
}

/// One tiling for each class of lengths, whatever the other sizes are, so that few kernels serve
/// all.
Tiling shortRows(const Work& work, Band columns, Band rows) {
  columns.extent = shortRowClass(work.domain.elements(columns.dims), columns.vector);
  const int64_t packs = columns.extent / columns.vector;
  const int64_t scalarLoads = packs % 3 == 0 ? 12 : packs >= 256 ? 8 : 4;
  columns.unroll = std::min<int64_t>(packs, columns.vector > 1 ? 2 : scalarLoads);
  columns.threads = packs / columns.unroll;
  columns.blocks = 1;
  rows.threads = ceilDiv(128, columns.threads);
  rows.unroll = columns.vector == 1 ? 2 : 1;
  return {work.passes() > 1 ? kNames.held : kNames.looped, {columns, rows}};
}

}  // namespace

Proposals innerReduction(const Problem& problem) {
  const Work& work = problem.work;
  if (problem.columns() == 0 || work.domain.scan != kNoTensor)
    return decline("the kernel shares no reduction");
  if (work.reducesRows()) return decline("the kernel reduces rows too");
  if (isMatrixVector(problem)) return decline("the kernel multiplies a matrix with vectors");
  if (!problem.canRunFastest(problem.columns()))
    return decline("no large tensor is dense along the reduced axes");

  Proposals proposals;
  Band rows = problem.band(problem.rows(), INT64_MAX);
  for (Band columns : problem.vectorizedOrPeeled(problem.band(problem.columns(), kCoarseColumns))) {
    const int64_t packs = ceilDiv(columns.extent, columns.vector);
    if (problem.sizes == Sizes::Class && columns.extent <= kCoarseColumns) {
      proposals.tilings.push_back(shortRows(work, columns, rows));
      continue;
    }
    for (const int64_t across : threadsAlongRow(packs)) {
      columns.threads = across;
      const int64_t perThread = ceilDiv(packs, across) * columns.vector;
      const int64_t least = std::max<int64_t>(1, 128 / across);
      for (const int64_t down :
           powersOfTwo(floorPowerOfTwo(least),
                       problem.sizes == Sizes::Exact && across <= 128 ? 2 * least : least)) {
        rows.threads = down;
        for (const int64_t unroll :
             powersOfTwo(1, std::clamp<int64_t>(kMaxTileOfShortRows / perThread, 1, 8),
                         ceilDiv(rows.extent, down))) {
          rows.unroll = unroll;
          coverColumns(problem, {.bands = {columns, rows}}, 0, kNames, proposals);
        }
      }
    }
  }
  return proposals;
}

}  // namespace braze
