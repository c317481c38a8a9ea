// Recognises matrix products by their structure, however they were written.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "csrc/ir/fusion.h"

namespace braze {

/// A sum along one axis of the product of two tensors, of which at least one is broadcast. Axes are
/// positions in the sum's `Node::logical`, and so in the factors'. All others are batch axes.
struct MatrixProduct {
  TensorId sum;
  std::array<TensorId, 2> factors;
  /// For each factor, the last axis along which it alone varies; -1 for a vector.
  std::array<int, 2> freeAxes;
  int depthAxis;

  bool operator==(const MatrixProduct&) const = default;
};

/// For concrete Fusions.
[[nodiscard]] std::optional<MatrixProduct> matchProduct(const Fusion& fusion, TensorId id);

/// Whether both factors are matrices of one half type.
[[nodiscard]] bool suitsTensorCores(const Fusion& fusion, const MatrixProduct& product);

/// The tensor that `id` is a view of, or itself. A cast to the same dtype counts as a view.
[[nodiscard]] TensorId viewedTensor(const Fusion& fusion, TensorId id);

}  // namespace braze
