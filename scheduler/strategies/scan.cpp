// A scan walks its axis in a loop, a stretch at a time: across the threads if the axis is dense,
// and else in each thread, with neighbouring threads on neighbouring rows.
#include "csrc/base/arithmetic.h"
#include "scheduler/strategies/strategy.h"

namespace braze {

Proposals scanAlongColumns(const Problem& problem) {
  if (problem.work.domain.scan == kNoTensor || problem.columns() == 0)
    return decline("the kernel scans nothing");
  Proposals proposals;
  const Band allRows = problem.band(problem.rows(), INT64_MAX);
  const Band allColumns = problem.band(problem.columns(), INT64_MAX);
  if (problem.canRunFastest(problem.columns())) {
    for (Band columns : problem.vectorized(allColumns)) {
      // A thread's elements must be neighbours, so it takes more of them by widening its vector.
      for (const int64_t width : powersOfTwo(columns.vector, 16, allColumns.extent)) {
        for (const int64_t across :
             powersOfTwo(kWarpSize, kMaxThreadsPerBlock, ceilDiv(columns.extent, width))) {
          const Band along{columns.dims, columns.extent, width, across, 1, 1, 1};
          const Band rows{allRows.dims, allRows.extent, 1,
                          allRows.dims == 0 ? 1 : ceilDiv(128, across)};
          if (across * rows.threads >= kWarpSize || across == 1)
            proposals.tilings.push_back({"scan_rows", {along, rows}});
        }
      }
    }
  }
  for (Band rows : problem.vectorized(allRows)) {
    rows.threads = rows.dims == 0 ? 1 : 128;
    for (const int64_t unroll : powersOfTwo(4, 16, allColumns.extent)) {
      proposals.tilings.push_back(
          {"scan_columns", {rows, {allColumns.dims, allColumns.extent, 1, 1, unroll, 1, 1}}});
    }
  }
  return proposals;
}

}  // namespace braze
