#include "scheduler/domain.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "csrc/base/containers.h"
#include "csrc/ir/match.h"
#include "scheduler/limits.h"

namespace braze {
namespace {

using Role = Dim::Role;

constexpr int kMaxReferences = 3;

std::vector<int> partsOf(const AxisMap& map, TensorId tensor, const std::vector<int>& axes) {
  std::vector<int> parts;
  for (const int axis : axes) append(parts, map.parts(tensor, axis));
  return parts;
}

class DomainBuilder {
 public:
  DomainBuilder(const Fusion& fusion, const AxisMap& map, Reference reference)
      : fusion_(fusion), map_(map) {
    const Node& node = fusion[reference.tensor];
    const std::vector<int> combined = combinedAxes(node);
    for (const int axis : reference.combines ? positions(node.logical) : visibleAxes(node)) {
      for (const int part : map.parts(reference.tensor, axis)) {
        domain_.dims.push_back(
            {map.extent(part), contains(combined, axis) ? Role::Column : Role::Row});
        parts_.push_back(part);
      }
    }
    if (node.is<op::Scan>()) domain_.scan = reference.tensor;
  }

  std::optional<Domain> run() && {
    rows_ = domain_.dimsWith(Role::Row);
    columns_ = domain_.dimsWith(Role::Column);
    for (TensorId id = 0; id < fusion_.size(); ++id) {
      if (fusion_[id].is<op::Scan>() && id != domain_.scan) return std::nullopt;
      if (fusion_[id].is<op::Reduce>() && !placeReduction(id)) return std::nullopt;
    }
    for (const Output& output : fusion_.outputs()) {
      if (!placeOutput(output.value)) return std::nullopt;
    }
    if (count(domain_.dims) > kMaxLoops) return std::nullopt;
    return std::move(domain_);
  }

 private:
  bool placeReduction(TensorId id) {
    const std::vector<int> axes = combinedAxes(fusion_[id]);
    const auto placedIn = [&](DimSet set) {
      const bool fits =
          columns_ != 0 && (domain_.scan == kNoTensor || set == columns_) && place(id, axes, set);
      return fits ? dimsOf(domain_.placements[id], axes) : 0;
    };
    if (columns_ != 0 && placedIn(columns_) == columns_) return true;
    // The rows that are not summed form batches, which must be the same for all.
    const DimSet summed = placedIn(rows_);
    const bool isShared = summed == rows_ || fusion_[id].reducedElements() >= kMaxNestedReduction;
    if (summed != 0 && isShared && (summedRows_ == 0 || summedRows_ == summed)) {
      summedRows_ = summed;
      return true;
    }
    placeApart(id, axes, Role::Nested);
    return fusion_[id].reducedElements() <= kMaxNestedReduction;
  }

  bool placeOutput(TensorId id) {
    const std::vector<int> axes = visibleAxes(fusion_[id]);
    if (place(id, axes, rows_) || place(id, axes, rows_ | columns_)) return true;
    placeApart(id, axes, Role::Loose);
    return columns_ == 0;
  }

  /// A part takes the dimension that it is. One that is none of them takes any of its extent.
  bool place(TensorId id, const std::vector<int>& axes, DimSet free) {
    const std::vector<int> parts = partsOf(map_, id, axes);
    std::vector<int> dims(parts.size(), -1);
    for (const bool byExtent : {false, true}) {
      for (int i = 0; i < count(parts); ++i) {
        for (int dim = 0; dim < count(parts_) && dims[i] < 0; ++dim) {
          const bool fits = byExtent ? !contains(parts_, parts[i]) &&
                                           map_.extent(parts[i]) == domain_.dims[dim].extent
                                     : parts[i] == parts_[dim];
          if (!fits || (free & dimBit(dim)) == 0) continue;
          dims[i] = dim;
          free &= ~dimBit(dim);
        }
      }
    }
    if (contains(dims, -1)) return false;
    Placement& placement = placementOf(id);
    auto next = dims.begin();
    for (const int axis : axes)
      placement[axis] = mapped(map_.parts(id, axis), [&](int) { return *next++; });
    return true;
  }

  void placeApart(TensorId id, const std::vector<int>& axes, Role role) {
    for (const int axis : axes) {
      const int64_t extent = fusion_[id].logical[axis].extent.value();
      placementOf(id)[axis].clear();
      if (extent == 1) continue;
      placementOf(id)[axis] = {count(domain_.dims)};
      domain_.dims.push_back({extent, role});
    }
  }

  Placement& placementOf(TensorId id) {
    return domain_.placements.try_emplace(id, fusion_[id].logical.size()).first->second;
  }

  const Fusion& fusion_;
  const AxisMap& map_;
  Domain domain_;
  std::vector<int> parts_;  ///< of each row and column dimension
  DimSet rows_ = 0;
  DimSet columns_ = 0;
  DimSet summedRows_ = 0;
};

}  // namespace

std::vector<int> dimsIn(DimSet set) {
  std::vector<int> dims;
  for (; set != 0; set &= set - 1) dims.push_back(std::countr_zero(set));
  return dims;
}

DimSet Domain::dimsWith(Dim::Role role) const {
  DimSet set = 0;
  for (int dim = 0; dim < count(dims); ++dim) set |= dims[dim].role == role ? dimBit(dim) : 0;
  return set;
}

int64_t Domain::elements(DimSet set) const {
  int64_t elements = 1;
  for (; set != 0; set &= set - 1) elements *= dims[std::countr_zero(set)].extent;
  return elements;
}

DimSet dimsOf(const Placement& placement, const std::vector<int>& axes) {
  DimSet set = 0;
  for (const int axis : axes) {
    for (const int dim : placement[axis]) set |= dimBit(dim);
  }
  return set;
}

std::vector<Reference> domainReferences(const Fusion& fusion, const AxisMap& map) {
  std::vector<TensorId> reductions;
  for (TensorId id = 0; id < fusion.size(); ++id) {
    if (fusion[id].is<op::Scan>()) return {{id, true}};
    if (fusion[id].reducedElements() > 1) reductions.push_back(id);
  }
  const auto work = [&](TensorId id) {
    return fusion[id].elements() * fusion[id].reducedElements();
  };
  std::stable_sort(reductions.begin(), reductions.end(),
                   [&](TensorId a, TensorId b) { return work(a) > work(b); });

  std::vector<Reference> references;
  std::vector<std::vector<int>> seen;
  for (const TensorId id : reductions) {
    const bool isNew =
        addUnique(seen, partsOf(map, id, combinedAxes(fusion[id]))) == count(references);
    if (isNew) references.push_back({id, true});
    if (count(references) == kMaxReferences) break;
  }
  const auto isSmaller = [&](const Output& a, const Output& b) {
    return fusion[a.value].elements() < fusion[b.value].elements();
  };
  references.push_back(
      {std::max_element(fusion.outputs().begin(), fusion.outputs().end(), isSmaller)->value,
       false});
  return references;
}

std::optional<Domain> makeDomain(const Fusion& fusion, const AxisMap& map, Reference reference) {
  return DomainBuilder(fusion, map, reference).run();
}

}  // namespace braze
