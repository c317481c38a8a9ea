#pragma once

#include <memory>
#include <vector>

#include "csrc/passes/gradient.h"
#include "frontend/call/launcher.h"

namespace braze::frontend {

class Derivative;

/// A Launcher whose outputs autograd can differentiate, to any order, through one node.
class AutogradLauncher {
 public:
  /// `forward` is what `planGradients` gave.
  AutogradLauncher(TrainingForward forward, c10::Device device, Engine engine);

  /// `prepareForward`, or just `concrete` if no input needs a gradient.
  [[nodiscard]] static TrainingForward planGradients(Fusion concrete,
                                                     const std::vector<bool>& needsGradient,
                                                     const Volatile& mayChange = {});

  [[nodiscard]] const Launcher& launcher() const { return launcher_; }
  [[nodiscard]] bool isDifferentiable() const { return derivative_ != nullptr; }

  /// Makes `outputs`, which `launcher()` gave for `arguments`, the results of a new autograd node.
  void record(const FusionArguments& arguments, const Tensors& outputs) const;

 private:
  Launcher launcher_;
  std::shared_ptr<Derivative> derivative_;
};

}  // namespace braze::frontend
