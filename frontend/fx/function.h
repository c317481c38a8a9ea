// What AOTAutograd's wrappers do around a graph, for the graphs that need little of it. In Python,
// that takes longer than all the rest of a small function's call.
#pragma once

#include <memory>
#include <vector>

#include "frontend/fx/lower.h"

namespace braze::frontend {

/// How a forward graph and its backward graph fit together:
///
///     forward:  inputs -> results, saved tensors, saved numbers
///     backward: saved numbers, saved tensors, tangents -> a gradient or None for each input
struct FxDerivative {
  struct Tangent {
    int64_t result;
    std::vector<int64_t> order;  ///< in which the backward graph expects its axes in memory
  };

  int64_t results = 0;
  std::vector<Tangent> tangents;
  std::vector<int64_t> differentiated;  ///< the inputs that get a gradient
  /// The graph for the given positions among the tangents at which there is none. It may be slow.
  std::function<const BoxedCall*(const std::vector<int64_t>& absent)> compile;
};

/// Calls `graph`, and bumps the versions of the `written` inputs.
[[nodiscard]] BoxedCall withVersionsBumped(BoxedCall graph, std::vector<int64_t> written);

/// Calls `forward`, and makes its results those of one autograd node. The call takes one more
/// argument, which owns the backward graphs, and which the node keeps.
[[nodiscard]] BoxedCall withAutogradNode(BoxedCall forward, FxDerivative derivative);

}  // namespace braze::frontend
