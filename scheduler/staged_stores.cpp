#include "scheduler/staged_stores.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "csrc/base/containers.h"
#include "scheduler/access_pattern.h"
#include "scheduler/tensor_tiler.h"

namespace braze {
namespace {

using enum ParallelType;

bool fillsTile(ParallelType type) { return isRegisterTile(type) || isThread(type); }

int loopsOf(const Band& band) {
  const std::vector factors = {band.vector, band.threads, band.unroll, band.cluster, band.blocks};
  return 1 + count(filtered(factors, [](int64_t factor) { return factor > 1; }));
}

/// Gives `tensor` the Tiling's loops, with those that select a block's tile in front, and returns
/// their number. Those of the dense band come last.
int tileWithSelectorsFirst(Schedule& schedule, const Work& work, const Tiling& tiling,
                           StagedStore store, TensorId tensor) {
  tileTensor(schedule, work, tiling, tensor);
  const std::vector<int> loops = schedule.stage(tensor).loops;
  std::vector<int> order = positions(loops);
  if (store.band == 1) {
    const auto first = order.end() - loopsOf(tiling.bands[0]);
    std::rotate(first - loopsOf(tiling.bands[1]), first, order.end());
  }
  // With all its loops in the tile, a row takes no more room than its length.
  const auto row = order.end() - (store.isFlat ? loopsOf(tiling.bands[store.band]) : 0);
  if (store.isFlat) schedule.parallelize(tensor, *row, Serial);
  const auto tile = std::stable_partition(
      order.begin(), row, [&](int at) { return !fillsTile(schedule.axes()[loops[at]].parallel); });
  schedule.reorder(tensor, order);
  return static_cast<int>(tile - order.begin());
}

/// The last loop of `output` is then a block's tile.
void mergeTile(Schedule& schedule, const Work& work, const Tiling& tiling, StagedStore store,
               TensorId output) {
  const int tile = tileWithSelectorsFirst(schedule, work, tiling, store, output);
  const int loops = count(schedule.stage(output).loops);
  for (int at = tile; at < loops; ++at) schedule.parallelize(output, at, Serial);
  for (int at = tile + 1; at < loops; ++at) schedule.merge(output, tile);
}

/// Likewise, but cut from all rows as one axis, which lets the lanes of a vector share a guard.
void cutTile(Schedule& schedule, const Work& work, const Tiling& tiling, StagedStore store,
             TensorId output) {
  const Band& rows = tiling.bands[1 - store.band];
  const DimSet dense = tiling.bands[store.band].dims;
  TensorTiler tiler(schedule, work.domain, output);
  const int batch = tiler.mergeAtEnd(work.ordered(tiling.dims() & ~rows.dims & ~dense));
  if (batch >= 0) tiler.parallelize(batch, BlockZ);
  tiler.mergeAtEnd(work.ordered(rows.dims));
  const int flat = tiler.mergeAtEnd(work.ordered(dense)) - 1;
  schedule.merge(output, flat).split(output, flat, rows.perBlock() * work.domain.elements(dense));
  tiler.parallelize(flat, store.band == 0 ? BlockY : BlockX);
}

/// The alignment in bytes of each block's tile if that is flat, and otherwise 0.
int64_t flatAlignment(const Work& work, const Tiling& tiling, const Access& access, int band) {
  const Band& dense = tiling.bands[band];
  const Band& rows = tiling.bands[1 - band];
  const int64_t length = work.domain.elements(dense.dims);
  const AccessPattern across(work, access, rows.dims);
  if (dense.perBlock() < length || dense.cluster > 1 || dense.blocks > 1 || rows.blocks > 0 ||
      rows.cluster > 1 || across.stride != length || across.breaks > 0 ||
      AccessPattern(work, access, dense.dims).breaks > 0)
    return 0;
  int64_t step = rows.perBlock() * length;
  for (const int dim : dimsIn(access.dims & ~dense.dims & ~rows.dims))
    step = std::gcd(step, access.strides[dim]);
  return std::gcd(step * access.elementBytes, access.alignment);
}

}  // namespace

std::optional<StagedStore> stagedStoreFor(const Work& work, const Tiling& tiling,
                                          const Access& access) {
  const std::vector<Band>& bands = tiling.bands;
  if (!tiling.stagesStores || !access.canBeStaged || access.dims != tiling.dims() ||
      bands[0].peeled || bands[0].dims == 0 || bands[1].dims == 0)
    return std::nullopt;
  for (const int band : {0, 1}) {
    const AccessPattern pattern(work, access, bands[band].dims);
    if (!pattern.isDense()) continue;
    if (pattern.serves(bands[band].vector) && (band == 0 || bands[1].vector > 1)) break;
    if (const int64_t alignment = flatAlignment(work, tiling, access, band); alignment > 0)
      return StagedStore{band, alignment / access.elementBytes, true};
    int64_t width = std::gcd(kMaxAlignment / access.elementBytes, bands[band].perBlock());
    while (width > 1 && !pattern.serves(width)) width /= 2;
    return StagedStore{band, width, false};
  }
  return std::nullopt;
}

std::vector<Tiling> withStagedStores(const Work& work, std::vector<Tiling> tilings) {
  const std::vector<const Access*> major = work.majorAccesses();
  for (Tiling& tiling : tilings) tiling.stagesStores = true;
  return filtered(std::move(tilings), [&](const Tiling& tiling) {
    return anyOf(major, [&](const Access* access) {
      return stagedStoreFor(work, tiling, *access).has_value();
    });
  });
}

void stageStore(Schedule& schedule, const Work& work, const Tiling& tiling, StagedStore store,
                TensorId output) {
  const TensorId copy = schedule.cacheBefore(output);
  schedule.setMemoryType(copy, MemoryType::Shared);
  schedule.computeAt(copy, tileWithSelectorsFirst(schedule, work, tiling, store, copy));

  (store.isFlat ? cutTile : mergeTile)(schedule, work, tiling, store, output);
  const int tile = count(schedule.stage(output).loops) - 1;
  for (const auto& [factor, type] :
       {std::pair(store.width, Vectorize), std::pair(tiling.bands[0].threads, ThreadX),
        std::pair(tiling.bands[1].threads, ThreadY)}) {
    if (factor > 1) schedule.split(output, tile, factor).parallelize(output, tile + 1, type);
  }
  schedule.parallelize(output, tile, Unroll);
}

}  // namespace braze
