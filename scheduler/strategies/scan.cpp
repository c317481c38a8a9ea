// A scan walks its axis in a loop, a few stretches at a time: across the threads if the axis is
// dense, and else in each thread, with neighbouring threads on neighbouring rows.
#include <algorithm>

#include "csrc/base/arithmetic.h"
#include "scheduler/strategies/strategy.h"

namespace braze {
namespace {

constexpr int64_t kLeastLanes = 8;
constexpr int64_t kMaxStretches = 8;
constexpr int64_t kMaxValues = 32;

/// For each stretch that it takes at once, a thread holds its elements and every warp's total.
void proposeStretches(Band along, const Band& rows, Proposals& proposals) {
  const int64_t values = std::max(along.vector * rows.vector, along.threads / kWarpSize);
  const int64_t fitting = std::clamp<int64_t>(kMaxValues / values, 1, kMaxStretches);
  const int64_t needed = ceilDiv(along.extent, along.vector * along.threads);
  for (const int64_t most : powersOfTwo(1, fitting, needed)) {
    along.unroll = std::min(most, needed);
    proposals.tilings.push_back({"scan_rows", {along, rows}});
  }
}

void proposeAcrossThreads(const Problem& problem, Band rows, Proposals& proposals) {
  const Band all = problem.band(problem.columns(), INT64_MAX);
  // A vector of rows is transposed in registers, so a warp must reach along both sides.
  const bool transposes = rows.vector > 1;
  for (const Band& columns : problem.vectorized(all)) {
    // Each stretch costs a scan across the threads, so a wider vector may pay.
    for (const int64_t width : powersOfTwo(columns.vector, transposes ? 8 : 16, all.extent)) {
      for (const int64_t across :
           powersOfTwo(transposes ? 4 : kLeastLanes, transposes ? kWarpSize : kMaxThreadsPerBlock,
                       ceilDiv(columns.extent, width))) {
        rows.threads = rows.dims == 0 ? 1 : ceilDiv(128, across);
        if (across * rows.threads < kWarpSize && across > 1) continue;
        proposeStretches({columns.dims, columns.extent, width, across, 1, 1, 1}, rows, proposals);
      }
    }
  }
}

}  // namespace

Proposals scanAlongColumns(const Problem& problem) {
  if (problem.work.domain.scan == kNoTensor || problem.columns() == 0)
    return decline("the kernel scans nothing");
  Proposals proposals;
  const Band allRows = problem.band(problem.rows(), INT64_MAX);
  const Band allColumns = problem.band(problem.columns(), INT64_MAX);
  const bool runsAlongColumns = problem.canRunFastest(problem.columns());
  if (runsAlongColumns) proposeAcrossThreads(problem, allRows, proposals);
  for (Band rows : problem.vectorized(allRows)) {
    if (runsAlongColumns && rows.vector > 1) proposeAcrossThreads(problem, rows, proposals);
    rows.threads = rows.dims == 0 ? 1 : 128;
    for (const int64_t unroll : powersOfTwo(4, 16, allColumns.extent)) {
      proposals.tilings.push_back(
          {"scan_columns", {rows, {allColumns.dims, allColumns.extent, 1, 1, unroll, 1, 1}}});
    }
  }
  return proposals;
}

}  // namespace braze
