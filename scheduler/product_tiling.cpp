#include "scheduler/product_tiling.h"

#include <algorithm>

#include "csrc/base/containers.h"
#include "scheduler/tensor_tiler.h"

namespace braze {
namespace {

using enum ParallelType;

constexpr int64_t kUnrolledDepth = 4;

void tileOutput(TensorTiler tiler, const Tiling& tiling) {
  const Band& columns = tiling.bands[0];
  const Band& rows = tiling.bands[1];
  std::vector<int> all = dimsIn(tiling.bands[2].dims);

  int axis = tiler.mergeAtEnd(dimsIn(rows.dims));
  if (tiling.product.value().cores == TensorCores::None) {
    tiler.splitOff(axis, rows.vector, Vectorize);
    tiler.splitOff(axis, rows.threads, ThreadY);
    tiler.splitOff(axis, rows.unroll, Unroll);
  } else {
    tiler.splitOff(axis, kLanesAlongRows, ThreadY);
    tiler.splitOff(axis, 2, Unroll);
    tiler.splitOff(axis, rows.threads / kLanesAlongRows, ThreadZ);
    tiler.splitOff(axis, rows.unroll / 2, Unroll);
  }
  axis = tiler.mergeAtEnd(dimsIn(columns.dims));
  tiler.splitOff(axis, columns.vector, Vectorize);
  tiler.splitOff(axis, columns.threads, ThreadX);
  tiler.splitOff(axis, columns.unroll, Unroll);

  // Neighbouring blocks go through the smaller factor, which then stays in L2.
  const bool hasMoreRows = rows.extent >= columns.extent;
  append(all, dimsIn((hasMoreRows ? rows : columns).dims));
  append(all, dimsIn((hasMoreRows ? columns : rows).dims));
  axis = tiler.mergeAtEnd(all);
  if (const int64_t blocks = tiling.product.value().blocks; blocks > 0) {
    tiler.splitOff(axis, blocks, BlockX);
  } else {
    tiler.parallelize(axis, BlockX);
  }
}

/// The tile lies depth by depth in shared memory, and is loaded along the factor's dense axis.
void cacheFactor(Schedule& schedule, const Work& work, const Tiling& tiling, int side) {
  const Contraction& contraction = work.products[0];
  const MatrixProduct& product = contraction.product;
  const ProductTiling& shape = tiling.product.value();
  const Band& band = tiling.bands[contraction.freeDims(side) == tiling.bands[0].dims ? 0 : 1];
  const TensorId tile = schedule.cacheAfter(product.factors[side]);

  const std::vector<int> inner = {product.depthAxis, product.freeAxes[side]};
  std::vector<int> order =
      filtered(positions(contraction.dims), [&](int axis) { return !contains(inner, axis); });
  append(order, inner);
  const int selecting = count(order);
  // Swaps the two loops that have `behind` others after them.
  const auto swapLast = [&](int behind) {
    std::vector<int> loops = positions(schedule.stage(tile).loops);
    std::swap(loops.rbegin()[behind], loops.rbegin()[behind + 1]);
    schedule.reorder(tile, loops);
  };
  schedule.reorder(tile, order).split(tile, -2, shape.depth).split(tile, -1, band.perCluster());
  swapLast(1);

  const int64_t threads = tiling.threads();
  const int64_t vector =
      std::min<int64_t>(kMaxAlignment / sizeOf(schedule.fusion()[product.factors[side]].dtype),
                        shape.depth * band.perCluster() / threads);
  const bool alongDepth = work.strideOf(contraction, side, contraction.depthDims()) == 1;
  schedule.split(tile, alongDepth ? -2 : -1, vector);
  if (alongDepth) swapLast(0);
  schedule.merge(tile, selecting).parallelize(tile, -1, Vectorize);
  schedule.split(tile, selecting, tiling.bands[0].threads)
      .parallelize(tile, selecting + 1, ThreadX);
  schedule.split(tile, selecting, tiling.bands[1].threads)
      .parallelize(tile, selecting + 1, ThreadY);
  schedule.parallelize(tile, selecting, Unroll);
  schedule.setMemoryType(tile, MemoryType::Shared).computeAt(tile, selecting);
  if (shape.stages > 1) schedule.circularBuffer(tile, shape.stages);
}

}  // namespace

void tileProduct(Schedule& schedule, const Work& work, const Tiling& tiling) {
  const MatrixProduct& product = work.products[0].product;
  const ProductTiling& shape = tiling.product.value();
  for (const auto& [tensor, placement] : work.domain.placements) {
    if (schedule.isOutput(tensor)) tileOutput({schedule, work.domain, tensor}, tiling);
  }
  if (shape.cores != TensorCores::None) {
    schedule.useTensorCores(product.sum, shape.stages, shape.cores);
    return;
  }
  const TensorId sum = product.sum;
  const auto isReduced = [&](int axis) { return schedule.axes()[axis].reduced; };
  const std::vector<int> loops = schedule.stage(sum).loops;
  const std::vector<int> reduced =
      filtered(positions(loops), [&](int i) { return isReduced(loops[i]); });
  const int axis = reduced[0];
  for (int i = 1; i < count(reduced); ++i) schedule.merge(sum, axis);
  schedule.split(sum, axis, shape.depth).split(sum, axis + 1, kUnrolledDepth);
  schedule.parallelize(sum, axis + 2, Unroll);
  for (const int side : {0, 1}) cacheFactor(schedule, work, tiling, side);
}

}  // namespace braze
