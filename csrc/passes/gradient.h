// Derives the backward pass of a concrete Fusion, as another Fusion.
#pragma once

#include <optional>
#include <vector>

#include "csrc/ir/fusion.h"

namespace braze {

/// A tensor of the forward call that the backward pass reads.
struct Saved {
  bool isInput;  ///< or else an output
  int index;

  bool operator==(const Saved&) const = default;
};

struct TrainingForward {
  /// The given Fusion, with further fresh outputs for values that cost more to recompute than to
  /// save. Gradients may arrive for those too.
  Fusion fusion;
  std::vector<Saved> saved;
  /// For each output of `fusion`, whether it has a derivative in an input that needs a gradient.
  std::vector<bool> differentiable;
  /// For each output of the given Fusion, the nearest other ones that its gradient flows through.
  std::vector<std::vector<int>> computedFrom;
  std::vector<int> followers;  ///< the outputs that have any, each after those
};

/// The tensors of a forward call that may change unseen before the backward pass. They are saved
/// only where a derivative reads them directly, as in eager, and else count as intermediates.
struct Volatile {
  std::vector<bool> inputs;  ///< empty for none
  bool outputs = false;
};

/// Chooses what to save, by bytes moved. `needsGradient` has one entry for each input. An input
/// that is overwritten is never saved; it may not need a gradient, nor may the value written to it.
/// Throws Error for those, and where a derivative would need a scatter with colliding indices.
[[nodiscard]] TrainingForward prepareForward(const Fusion& fusion,
                                             const std::vector<bool>& needsGradient,
                                             const Volatile& mayChange = {});

/// It is called with the forward call's scalars, and the forward call's random seed and offset.
struct Backward {
  /// Its inputs are all the saved tensors, in order, and then the gradients that are given. Its
  /// outputs are fresh, with the strides of their inputs where those are dense.
  Fusion fusion;
  /// For each entry of `wanted`, its gradient's position among the inputs followed by the outputs;
  /// -1 if none is wanted or none flows. One that arrives as it is needed is passed on, as in
  /// eager.
  std::vector<int> gradientOf;
};

/// `given` has one entry for each output of the forward Fusion, absent where no gradient arrives.
/// `wanted` has one for each input, and picks among those that were said to need a gradient.
/// Further entries pick outputs: what flows to those goes no further, and is a result too.
/// `savedLayouts` are those of the saved tensors as unpacked, or empty if they are as they were.
[[nodiscard]] Backward deriveBackward(const TrainingForward& forward,
                                      const std::vector<std::optional<TensorLayout>>& given,
                                      const std::vector<bool>& wanted,
                                      const std::vector<TensorLayout>& savedLayouts = {});

}  // namespace braze
