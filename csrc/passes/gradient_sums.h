// Adds up the contributions to one tensor's gradient.
#pragma once

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "csrc/ops/views.h"

namespace braze {

/// The gradient of a slice, and where the slice was.
struct GradientPiece {
  op::Slice place;
  TensorView value;
};

struct Contributions {
  std::vector<TensorView>
      terms;  ///< each in the shape of a user, to which the tensor was broadcast
  std::vector<GradientPiece> pieces;
};

/// Keeps the sums that it has built, so that the gradient of a norm needs few passes over its
/// input.
class GradientSums {
 public:
  /// Undefined if there are no contributions.
  TensorView total(const Contributions& contributions, const Shape& shape);

  /// Spares a pass: the sum of `x` over `axis`, which is kept, is `sum`.
  void know(TensorView x, int axis, TensorView sum) { sums_[x.id()][{axis}] = sum; }

 private:
  /// Keeps the axes. Takes up to `factors` signs and factors out of the sum.
  TensorView sumOver(TensorView x, const Axes& axes, int factors);
  TensorView factored(TensorView x, const Axes& axes, int factors);

  std::map<TensorId, std::map<Axes, TensorView>> sums_;
  std::set<std::pair<std::vector<int64_t>, Axes>> passes_;  ///< the sizes and axes of those sums
};

}  // namespace braze
