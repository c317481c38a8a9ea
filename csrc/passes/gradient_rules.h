// Reverse-mode differentiation of a concrete Fusion.
#pragma once

#include <optional>
#include <vector>

#include "csrc/ir/fusion.h"

namespace braze {

/// For each node, whether eager would have it require a gradient if the chosen inputs did.
[[nodiscard]] std::vector<bool> activeNodes(const Fusion& fusion, const std::vector<bool>& inputs);

struct Adjoint {
  /// The forward nodes under their own ids, then an input for each given gradient, then the rest.
  Fusion joint;
  std::vector<TensorId> gradients;  ///< for each forward input, in its dtype; or `kNoTensor`
  std::vector<bool> reached;        ///< for each forward node, whether a gradient flows to it
};

/// `given` has an entry for each output, and `wanted` one for each input.
[[nodiscard]] Adjoint differentiate(const Fusion& forward,
                                    const std::vector<std::optional<TensorLayout>>& given,
                                    const std::vector<bool>& wanted);

}  // namespace braze
