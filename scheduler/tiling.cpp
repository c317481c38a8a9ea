#include "scheduler/tiling.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "scheduler/limits.h"
#include "scheduler/product_tiling.h"
#include "scheduler/staged_stores.h"
#include "scheduler/tensor_tiler.h"

namespace braze {
namespace {

using enum ParallelType;

constexpr std::array kThreadTypes = {ThreadX, ThreadY, ThreadZ};
constexpr std::array kBlockTypes = {BlockX, BlockY, BlockZ};

void tile(TensorTiler& tiler, const Work& work, const Band& band, DimSet dims, int position) {
  const bool isScanned =
      work.domain.scan != kNoTensor && dims == work.domain.dimsWith(Dim::Role::Column);
  const int axis = tiler.mergeAtEnd(isScanned ? dimsIn(dims) : work.ordered(dims));
  if (axis < 0) return;
  if (band.peeled) tiler.peel(axis, band.vector);
  tiler.splitOff(axis, band.vector, Vectorize);
  tiler.splitOff(axis, band.threads, kThreadTypes[position]);
  tiler.splitOff(axis, band.unroll, Unroll);
  tiler.splitOff(axis, band.cluster, Cluster);
  if (band.blocks == 0) {
    tiler.parallelize(axis, kBlockTypes[position]);
  } else {
    tiler.splitOff(axis, band.blocks, kBlockTypes[position]);
  }
}

void unroll(TensorTiler& tiler, const Domain& domain, int dim) {
  const int axis = tiler.mergeAtEnd({dim});
  if (axis < 0) return;
  tiler.splitOff(axis, std::gcd(domain.dims[dim].extent, kNestedVector), Vectorize);
  tiler.parallelize(axis, Unroll);
}

void tileBands(Schedule& schedule, const Work& work, const Tiling& tiling) {
  std::vector<TensorId> staged;
  for (const Access& access : work.accesses) {
    const auto store = stagedStoreFor(work, tiling, access);
    if (!store) continue;
    stageStore(schedule, work, tiling, *store, access.tensor);
    staged.push_back(access.tensor);
  }
  for (const auto& [tensor, placement] : work.domain.placements) {
    if (!contains(staged, tensor)) tileTensor(schedule, work, tiling, tensor);
  }
}

template <class Function>
int64_t productOver(const std::vector<Band>& bands, Function function) {
  int64_t product = 1;
  for (const Band& band : bands) product *= function(band);
  return product;
}

}  // namespace

int64_t Band::clusters() const { return blocks > 0 ? blocks : ceilDiv(extent, perCluster()); }
int64_t Band::steps() const { return ceilDiv(extent, perCluster() * clusters()); }

DimSet Tiling::dims() const {
  DimSet all = 0;
  for (const Band& band : bands) all |= band.dims;
  return all;
}
int64_t Tiling::threads() const {
  return productOver(bands, [](const Band& band) { return band.threads; });
}
int64_t Tiling::blocks() const {
  return productOver(bands, [](const Band& band) { return band.clusters() * band.cluster; });
}
int64_t Tiling::clusterBlocks() const {
  return productOver(bands, [](const Band& band) { return band.cluster; });
}
int64_t Tiling::steps() const {
  return productOver(bands, [](const Band& band) { return band.steps(); });
}
bool Tiling::isCooperative() const {
  return anyOf(bands, [](const Band& band) { return band.blocks > 1; });
}

void tileTensor(Schedule& schedule, const Work& work, const Tiling& tiling, TensorId tensor) {
  const Domain& domain = work.domain;
  TensorTiler tiler(schedule, domain, tensor);
  for (int i = count(tiling.bands) - 1; i >= 0; --i)
    tile(tiler, work, tiling.bands[i], tiling.bands[i].dims, i);
  tile(tiler, work, tiling.bands[0], domain.dimsWith(Dim::Role::Loose), 0);
  for (const int dim : work.ordered(domain.dimsWith(Dim::Role::Nested))) unroll(tiler, domain, dim);
}

Schedule applyTiling(std::shared_ptr<const Fusion> fusion, const Work& work, const Tiling& tiling) {
  Schedule schedule(std::move(fusion));
  schedule.setStrategy(std::string(tiling.strategy));
  (tiling.product ? tileProduct : tileBands)(schedule, work, tiling);
  for (const Access& access : work.accesses) {
    const bool isLate = !access.writes && (access.passes & 1) == 0;
    if (tiling.loadsEarly && isLate && !schedule.stage(access.tensor).held)
      schedule.computeAt(access.tensor);
  }
  if (tiling.residentBlocks > 0) schedule.setResidentBlocks(tiling.residentBlocks);
  if (tiling.packed) schedule.keepPacked();
  if (tiling.stashedSteps > 0) schedule.stash(tiling.stashedSteps);
  return schedule;
}

}  // namespace braze
