// Reverse-mode differentiation of a concrete Fusion.
#pragma once

#include <optional>
#include <vector>

#include "csrc/ir/fusion.h"

namespace braze {

/// For each node, whether eager would have it require a gradient if the `sources` did.
[[nodiscard]] std::vector<bool> activeNodes(const Fusion& fusion,
                                            const std::vector<TensorId>& sources);

struct Adjoint {
  /// The forward nodes under their own ids, then an input for each given gradient, then the rest.
  Fusion joint;
  /// For each forward node: its gradient in its dtype if it is a target, or else `kNoTensor`.
  std::vector<TensorId> gradients;
  std::vector<bool> reached;  ///< for each forward node, whether a gradient flows to it
};

/// `given` has an entry for each output. Gradients flow to the `targets` and no further.
[[nodiscard]] Adjoint differentiate(const Fusion& forward,
                                    const std::vector<std::optional<TensorLayout>>& given,
                                    const std::vector<TensorId>& targets);

}  // namespace braze
