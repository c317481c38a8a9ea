#include "scheduler/strategies/cover_columns.h"

#include <algorithm>
#include <bit>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"

namespace braze {
namespace {

constexpr int64_t kMaxHeldLoads = 32;
constexpr int64_t kMaxHeldElements = 256;
constexpr int64_t kLeastPackedTile = 32;
/// A row is shared by blocks only if each thread would otherwise have more loads than this.
constexpr int64_t kLeastSharedLoads = 2;

class ColumnCover {
 public:
  ColumnCover(const Problem& problem, const Tiling& tiling, int position, Proposals& proposals)
      : problem_(problem), tiling_(tiling), position_(position), proposals_(proposals) {}

  void run(const ColumnNames& names) {
    const DeviceDescription& device = problem_.device;
    const Band& columns = tiling_.bands[position_];
    const int64_t loads = ceilDiv(columns.extent, columns.vector * columns.threads);
    const int64_t rowBlocks = tiling_.blocks() / columns.clusters();
    const bool holds = problem_.work.passes() > 1;
    const int64_t fullGrid =
        int64_t{device.multiprocessors} * device.threadsPerMultiprocessor / tiling_.threads();
    cover(holds ? names.held : names.looped, names.looped, loads, 1, 1, 0);

    if (loads <= kLeastSharedLoads || tiling_.threads() < 128 || (rowBlocks >= fullGrid && !holds))
      return;
    for (const int64_t cluster :
         powersOfTwo(2, device.maxClusterBlocks, std::max<int64_t>(2, loads / kLeastSharedLoads))) {
      cover(names.cluster, names.cluster, ceilDiv(loads, cluster), cluster, 1, 0);
    }
    if (!device.cooperativeLaunch) return;
    for (const int64_t threads : {256, 512, 1024, 2048}) {
      const int64_t resident =
          std::min<int64_t>(threads, device.threadsPerMultiprocessor) / tiling_.threads();
      const int64_t blocks = std::min(resident * device.multiprocessors / rowBlocks, loads);
      if (blocks > 1 && resident <= kMaxGridBlocksPerMultiprocessor)
        cover(names.grid, names.grid, ceilDiv(loads, blocks), 1, blocks, resident);
    }
  }

 private:
  void cover(std::string_view held, std::string_view looped, int64_t loads, int64_t cluster,
             int64_t blocks, int64_t resident) {
    Tiling tiling = tiling_;
    tiling.residentBlocks = static_cast<int>(resident);
    Band& columns = tiling.bands[position_];
    columns.cluster = cluster;
    columns.blocks = blocks;
    const int64_t vectors = columns.vector * tiling.bands[1 - position_].tile();

    tiling.strategy = looped;
    for (const int64_t unroll : powersOfTwo(vectors >= 32 ? 1 : 2, vectors >= 4 ? 8 : 16)) {
      columns.unroll = unroll;
      if (unroll < loads && tiling.bands[1 - position_].unroll == 1)
        proposals_.tilings.push_back(tiling);
    }
    if (loads > kMaxHeldLoads || loads * vectors > kMaxHeldElements) return;
    tiling.strategy = held;
    columns.unroll = loads;
    if (blocks > 1) columns.blocks = ceilDiv(columns.extent, columns.perCluster());
    tiling.loadsEarly = problem_.work.passes() > 1 && loads <= 2 &&
                        tiling.blocks() <= problem_.device.multiprocessors;
    proposals_.tilings.push_back(tiling);
    tiling.packed = mayKeepPacked(problem_.work, loads * vectors);
    if (tiling.packed) proposals_.tilings.push_back(tiling);
  }

  const Problem& problem_;
  const Tiling& tiling_;
  int position_;
  Proposals& proposals_;
};

}  // namespace

void coverColumns(const Problem& problem, const Tiling& tiling, int position,
                  const ColumnNames& names, Proposals& proposals) {
  ColumnCover(problem, tiling, position, proposals).run(names);
}

bool mayKeepPacked(const Work& work, int64_t tile) {
  return tile >= kLeastPackedTile && anyOf(work.accesses, [](const Access& access) {
           return access.elementBytes < 4 && std::popcount(access.passes) > 1;
         });
}

std::vector<int64_t> threadsAlongRow(int64_t packs) {
  std::vector<int64_t> threads = powersOfTwo(
      std::clamp<int64_t>(packs / kMaxHeldLoads, 1, kWarpSize), kMaxThreadsPerBlock, packs);
  // Whole warps that a row of three, five or seven times a power of two fills exactly.
  const int64_t odd = packs >> std::countr_zero(static_cast<uint64_t>(packs));
  for (int64_t fitting = odd * kWarpSize;
       odd > 1 && odd <= 7 && fitting <= std::min<int64_t>(packs, kMaxThreadsPerBlock);
       fitting *= 2) {
    threads.push_back(fitting);
  }
  return threads;
}

}  // namespace braze
