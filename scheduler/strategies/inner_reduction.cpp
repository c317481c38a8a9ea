// Reductions along memory: neighbouring threads share a row. A norm keeps the row in their
// registers, a short row takes a few lanes, and a long one a cluster or the whole grid.
#include <numeric>
#include <utility>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "scheduler/limits.h"
#include "scheduler/strategies/cover_columns.h"

namespace braze {
namespace {

constexpr ColumnNames kNames = {"reduce_rows", "held_rows", "cluster_rows", "grid_rows"};
constexpr int64_t kCoarseColumns = 2048;
constexpr int64_t kMaxTileOfShortRows = 32;
constexpr int64_t kTinyElements = 32768;
constexpr int64_t kWeightedRows = 4;

/// Scalar loads pay for each idle lane, so their longer rows have a class between the powers of
/// two.
int64_t shortRowClass(int64_t length, int64_t vector) {
  if (length <= 16) return length <= 4 && vector == 1 ? 4 : 16;
  const int64_t power = ceilPowerOfTwo(length);
  return vector == 1 && length > 256 && length <= power / 4 * 3 ? power / 4 * 3 : power;
}

/// One tiling for each class of lengths, so that few kernels serve all numbers of rows. Only scalar
/// loads have a second, since a tiny kernel takes as long as one thread's share.
Tiling shortRows(const Work& work, Band columns, Band rows) {
  columns.extent = shortRowClass(work.domain.elements(columns.dims), columns.vector);
  const int64_t packs = columns.extent / columns.vector;
  const bool isTiny = rows.extent * columns.extent <= kTinyElements;
  const int64_t scalarLoads = (packs % 3 == 0 ? 12 : packs >= 256 ? 8 : 4) / (isTiny ? 4 : 1);
  columns.unroll = std::min<int64_t>(packs, columns.vector > 1 ? 2 : scalarLoads);
  columns.threads = packs / columns.unroll;
  columns.blocks = 1;
  rows.threads = ceilDiv(128, columns.threads);
  rows.unroll = columns.vector == 1 && !isTiny ? 2 : 1;
  return {work.passes() > 1 ? kNames.held : kNames.looped, {columns, rows}};
}

/// How many neighbouring rows read the same elements of a large tensor, as the distances of one
/// point to several centres do. A thread that takes them all loads those once.
int64_t rowsThatShare(const Problem& problem) {
  const std::vector<int> rows = problem.work.ordered(problem.rows());
  const bool share =
      rows.size() > 1 && anyOf(problem.work.majorAccesses(), [&](const Access* read) {
        return (read->dims & problem.columns()) != 0 && (read->dims & dimBit(rows.back())) == 0;
      });
  return share ? std::gcd(problem.work.domain.dims[rows.back()].extent, kNestedVector) : 1;
}

/// Whether one pass over long rows loads more for each column, as its weights, than for each
/// element. A thread then takes several rows at each step.
bool isHeavilyWeighted(const Problem& problem) {
  const Work& work = problem.work;
  if (work.passes() > 1 || work.domain.elements(problem.columns()) <= kCoarseColumns ||
      work.domain.elements(problem.rows()) < kWeightedRows)
    return false;
  int excess = 0;
  for (const Access& access : work.accesses) {
    if ((access.dims & problem.columns()) == 0) continue;
    excess += (access.dims & problem.rows()) == 0 ? access.elementBytes : -access.elementBytes;
  }
  return excess > 0;
}

/// The innermost rows, if they all read one row of a tensor that others do not, as those of a
/// sample read its mask. A thread that stays among them loads that row once.
DimSet rowsOfOneBatch(const Problem& problem) {
  const std::vector<int> rows = problem.work.ordered(problem.rows());
  for (const Access& read : problem.work.accesses) {
    if ((read.dims & problem.columns()) == 0 || (read.dims & problem.rows()) == 0) continue;
    DimSet batch = 0;
    for (auto dim = rows.rbegin(); (read.dims & dimBit(*dim)) == 0; ++dim) batch |= dimBit(*dim);
    if (batch != 0) return batch;
  }
  return 0;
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
  const int64_t sharers = isHeavilyWeighted(problem) ? kWeightedRows : rowsThatShare(problem);
  const Band batch = problem.band(problem.sizes == Sizes::Exact ? rowsOfOneBatch(problem) : 0);
  const Band batches = problem.band(problem.rows() & ~batch.dims);
  const auto cover = [&](std::vector<Band> bands) {
    coverColumns(problem, {.bands = std::move(bands)}, 0, kNames, proposals);
  };
  const auto proposeRowOrders = [&](const Band& columns, const Band& rows) {
    cover({columns, rows});
    Band sharing = rows;
    sharing.vector = sharers;
    if (sharers > 1) cover({columns, sharing});
    Band inBatch = batch;
    inBatch.threads = rows.threads;
    inBatch.unroll = rows.unroll;
    if (rows.unroll > 1 && batch.extent >= rows.threads * rows.unroll)
      cover({columns, inBatch, batches});
  };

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
          proposeRowOrders(columns, rows);
        }
      }
    }
  }
  return proposals;
}

}  // namespace braze
