#pragma once

#include <optional>
#include <vector>

#include "frontend/call/autograd_launcher.h"
#include "frontend/call/signature_cache.h"

namespace braze::frontend {

/// The backward passes of one forward Fusion: one for each signature of the incoming gradients.
class Derivative {
 public:
  using Variables = std::vector<at::Tensor>;

  Derivative(TrainingForward forward, c10::Device device, Engine engine)
      : forward_(std::move(forward)), device_(device), engine_(engine) {}

  [[nodiscard]] const TrainingForward& forward() const { return forward_; }

  /// A gradient for each entry of `wanted`, which is as `deriveBackward` takes it. `gradients` has
  /// a tensor for each forward output, undefined where none arrives. `arguments` comes with the
  /// forward call's scalars and random state.
  Variables run(const Variables& saved, const Variables& gradients, const std::vector<bool>& wanted,
                FusionArguments arguments);

 private:
  struct Compiled {
    Backward backward;
    std::optional<AutogradLauncher> launcher;  ///< absent if PyTorch must compute it
  };

  Compiled compile(const Variables& saved, const Variables& gradients,
                   const std::vector<bool>& wanted, const FusionArguments& arguments) const;
  Tensors launch(const SignatureCache<Compiled>::Entry& entry, FusionArguments& arguments);

  TrainingForward forward_;
  c10::Device device_;
  Engine engine_;
  SignatureCache<Compiled> backwards_;
};

}  // namespace braze::frontend
