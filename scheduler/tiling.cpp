#include "scheduler/tiling.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "scheduler/limits.h"

namespace braze {
namespace {

using enum ParallelType;

constexpr std::array kThreadTypes = {ThreadX, ThreadY, ThreadZ};
constexpr std::array kBlockTypes = {BlockX, BlockY, BlockZ};
constexpr int kNoDim = -1;

/// Schedules one tensor, and knows which dimension each of its loops is.
class TensorTiler {
 public:
  TensorTiler(Schedule& schedule, const Work& work, TensorId tensor, const Placement& placement)
      : schedule_(schedule), work_(work), tensor_(tensor) {
    for (const std::vector<int>& dims : placement) {
      for (int i = count(dims) - 1; i > 0; --i)
        schedule.split(tensor, count(dims_), work.domain.dims[dims[i]].extent);
      append(dims_, dims.empty() ? std::vector{kNoDim} : dims);
    }
  }

  void tile(const Band& band, DimSet dims, int position) {
    const int axis = mergeAtEnd(dims);
    if (axis < 0) return;
    if (band.peeled) schedule_.peel(tensor_, axis, static_cast<int>(band.vector));
    splitOff(axis, band.vector, Vectorize);
    splitOff(axis, band.threads, kThreadTypes[position]);
    splitOff(axis, band.unroll, Unroll);
    splitOff(axis, band.cluster, Cluster);
    if (band.blocks == 0) {
      schedule_.parallelize(tensor_, axis, kBlockTypes[position]);
    } else {
      splitOff(axis, band.blocks, kBlockTypes[position]);
    }
  }

  void unroll(int dim) {
    const int axis = mergeAtEnd(dimBit(dim));
    if (axis < 0) return;
    splitOff(axis, std::gcd(work_.domain.dims[dim].extent, kNestedVector), Vectorize);
    schedule_.parallelize(tensor_, axis, Unroll);
  }

 private:
  /// Makes the last loop of those of `set` that the tensor has, and returns its position or -1.
  int mergeAtEnd(DimSet set) {
    std::vector<int> dims = work_.ordered(set);
    if (work_.domain.scan != kNoTensor && set == work_.domain.dimsWith(Dim::Role::Column))
      std::sort(dims.begin(), dims.end());
    const std::vector<int> members =
        filtered(mapped(dims, [&](int dim) { return positionOf(dims_, dim); }),
                 [](int at) { return at >= 0; });
    if (members.empty()) return -1;
    std::vector<int> order =
        filtered(positions(dims_), [&](int at) { return !contains(members, at); });
    const int axis = count(order);
    append(order, members);
    if (order != positions(order)) schedule_.reorder(tensor_, order);
    dims_ = pick(dims_, order);
    for (int i = 1; i < count(members); ++i) schedule_.merge(tensor_, axis);
    dims_.resize(axis);
    dims_.push_back(kNoDim);
    return axis;
  }

  void splitOff(int axis, int64_t factor, ParallelType type) {
    if (factor == 1) return;
    schedule_.split(tensor_, axis, factor).parallelize(tensor_, axis + 1, type);
    dims_.push_back(kNoDim);
  }

  Schedule& schedule_;
  const Work& work_;
  TensorId tensor_;
  std::vector<int> dims_;
};

template <class Function>
int64_t productOver(const std::vector<Band>& bands, Function function) {
  int64_t product = 1;
  for (const Band& band : bands) product *= function(band);
  return product;
}

}  // namespace

int64_t Band::clusters() const { return blocks > 0 ? blocks : ceilDiv(extent, perCluster()); }
int64_t Band::steps() const { return ceilDiv(extent, perCluster() * clusters()); }

int64_t Tiling::threads() const {
  return productOver(bands, [](const Band& band) { return band.threads; });
}
int64_t Tiling::blocks() const {
  return productOver(bands, [](const Band& band) { return band.clusters() * band.cluster; });
}
int64_t Tiling::steps() const {
  return productOver(bands, [](const Band& band) { return band.steps(); });
}
bool Tiling::isCooperative() const {
  return anyOf(bands, [](const Band& band) { return band.blocks > 1; });
}

Schedule applyTiling(std::shared_ptr<const Fusion> fusion, const Work& work, const Tiling& tiling) {
  Schedule schedule(std::move(fusion));
  schedule.setStrategy(std::string(tiling.strategy));
  const Domain& domain = work.domain;
  for (const auto& [tensor, placement] : domain.placements) {
    TensorTiler tiler(schedule, work, tensor, placement);
    for (int i = count(tiling.bands) - 1; i >= 0; --i)
      tiler.tile(tiling.bands[i], tiling.bands[i].dims, i);
    tiler.tile(tiling.bands[0], domain.dimsWith(Dim::Role::Loose), 0);
    for (const int dim : work.ordered(domain.dimsWith(Dim::Role::Nested))) tiler.unroll(dim);
  }
  for (const Access& access : work.accesses) {
    const bool isLate = !access.writes && (access.passes & 1) == 0;
    if (tiling.loadsEarly && isLate && !schedule.stage(access.tensor).held)
      schedule.computeAt(access.tensor);
  }
  if (tiling.residentBlocks > 0) schedule.setResidentBlocks(tiling.residentBlocks);
  if (tiling.packed) schedule.keepPacked();
  return schedule;
}

}  // namespace braze
