#pragma once

#include <functional>

#include "csrc/ir/fusion.h"

namespace braze {

/// Gives the tensor of `result` that stands for `node`, whose operands are those of `result`
/// already. `original` is its id in the Fusion that is being read.
using NodeRewrite = std::function<TensorView(Fusion& result, Node node, TensorId original)>;

/// A Fusion with the same inputs, scalars and outputs, of what `rewrite` makes of each other node
/// that an output needs.
[[nodiscard]] Fusion rebuild(const Fusion& fusion, const NodeRewrite& rewrite);

[[nodiscard]] Fusion removeDeadNodes(const Fusion& fusion);

}  // namespace braze
