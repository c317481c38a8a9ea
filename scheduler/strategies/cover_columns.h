#pragma once

#include "scheduler/strategies/strategy.h"

namespace braze {

/// More blocks only make the barrier of a grid slower, and its partial results more.
inline constexpr int kMaxGridBlocksPerMultiprocessor = 2;

/// What a strategy calls its kernels, by where the columns of a row are.
struct ColumnNames {
  std::string_view looped;
  std::string_view held;
  std::string_view cluster;
  std::string_view grid;
};

/// Completes `tiling`, whose threads are chosen, with each way for them to cover the columns in
/// band `position`: held in registers or in a loop; in one block, in a cluster, or across the grid.
void coverColumns(const Problem& problem, const Tiling& tiling, int position,
                  const ColumnNames& names, Proposals& proposals);

/// Whether packed registers could matter to a kernel that holds `tile` elements of each input.
[[nodiscard]] bool mayKeepPacked(const Work& work, int64_t tile);

/// The numbers of threads worth trying for `packs` vectors of one row.
[[nodiscard]] std::vector<int64_t> threadsAlongRow(int64_t packs);

}  // namespace braze
