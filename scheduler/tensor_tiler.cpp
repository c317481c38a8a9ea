#include "scheduler/tensor_tiler.h"

#include "csrc/base/containers.h"

namespace braze {

TensorTiler::TensorTiler(Schedule& schedule, const Domain& domain, TensorId tensor)
    : schedule_(schedule), tensor_(tensor) {
  for (const std::vector<int>& dims : domain.placements.at(schedule.original(tensor))) {
    for (int i = count(dims) - 1; i > 0; --i)
      schedule.split(tensor, count(dims_), domain.dims[dims[i]].extent);
    append(dims_, dims.empty() ? std::vector<DimSet>{0} : mapped(dims, dimBit));
  }
}

int TensorTiler::mergeAtEnd(const std::vector<int>& dims) {
  std::vector<int> members;
  DimSet merged = 0;
  for (const int dim : dims) {
    for (int at = 0; at < count(dims_); ++at) {
      if ((dims_[at] & dimBit(dim)) == 0) continue;
      addUnique(members, at);
      merged |= dims_[at];
    }
  }
  if (members.empty()) return -1;
  std::vector<int> order =
      filtered(positions(dims_), [&](int at) { return !contains(members, at); });
  const int axis = count(order);
  append(order, members);
  if (order != positions(order)) schedule_.reorder(tensor_, order);
  for (int i = 1; i < count(members); ++i) schedule_.merge(tensor_, axis);
  dims_ = pick(dims_, order);
  dims_.resize(axis);
  dims_.push_back(merged);
  return axis;
}

void TensorTiler::splitOff(int axis, int64_t factor, ParallelType type) {
  if (factor == 1) return;
  schedule_.split(tensor_, axis, factor).parallelize(tensor_, axis + 1, type);
  dims_.push_back(0);
}

}  // namespace braze
