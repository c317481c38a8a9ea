// Concatenations whose pieces are computed apart and stored straight into their places.
#pragma once

#include "csrc/ir/fusion.h"

namespace braze {

/// Whether the concatenation `id` is one. `output` is the fresh output that it is, if any.
[[nodiscard]] bool storesPieces(const Fusion& fusion, TensorId id, const Output* output);

/// Moves casts and other steps of one tensor between a concatenation and an output into the pieces,
/// and with them the sums of that concatenation over its other axes. The gradient of a gated unit
/// has this form, and would otherwise compute every piece for every element.
[[nodiscard]] Fusion sinkIntoPieces(const Fusion& fusion);

}  // namespace braze
