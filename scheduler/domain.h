// The one iteration space in which all the loops of a kernel are laid out.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "csrc/analysis/axis_map.h"
#include "csrc/ir/fusion.h"

namespace braze {

/// A set of the dimensions of a Domain. Dimension `d` is loop `d` in index expressions.
using DimSet = LoopSet;
constexpr DimSet dimBit(int dim) { return DimSet{1} << dim; }

/// In ascending order.
[[nodiscard]] std::vector<int> dimsIn(DimSet set);

struct Dim {
  enum class Role : uint8_t {
    Row,
    Column,  ///< reduced by the kernel's main reductions, or scanned
    Nested,  ///< of one short reduction, which each thread does by itself
    Loose,   ///< of one output that shares no loops with the others
  };

  int64_t extent;
  Role role;
};

/// For each logical axis of a tensor, the dimensions that it is the product of, outermost first.
using Placement = std::vector<std::vector<int>>;

struct Domain {
  std::vector<Dim> dims;
  /// Of the axes that have loops of their own: those of outputs, and those that are reduced.
  std::map<TensorId, Placement> placements;
  TensorId scan = kNoTensor;

  [[nodiscard]] DimSet dimsWith(Dim::Role role) const;
  [[nodiscard]] int64_t elements(DimSet set) const;
};

[[nodiscard]] DimSet dimsOf(const Placement& placement, const std::vector<int>& axes);

/// A tensor whose axes make a Domain.
struct Reference {
  TensorId tensor;
  bool combines;  ///< its reduced or scanned axes are the columns
};

/// A scan, or else one reduction for each set of reduced axes, and last the largest output.
[[nodiscard]] std::vector<Reference> domainReferences(const Fusion& fusion, const AxisMap& map);

/// Lays every output and reduction over the axes of `reference`, if they all fit.
[[nodiscard]] std::optional<Domain> makeDomain(const Fusion& fusion, const AxisMap& map,
                                               Reference reference);

}  // namespace braze
