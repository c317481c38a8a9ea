#include "frontend/call/autograd_launcher.h"

#include <utility>

#include "csrc/base/containers.h"
#include "frontend/call/backward_nodes.h"
#include "frontend/call/derivative.h"

namespace braze::frontend {

TrainingForward AutogradLauncher::planGradients(Fusion concrete,
                                                const std::vector<bool>& needsGradient,
                                                const Volatile& mayChange) {
  if (contains(needsGradient, true)) return prepareForward(concrete, needsGradient, mayChange);
  return {.fusion = std::move(concrete)};
}

AutogradLauncher::AutogradLauncher(TrainingForward forward, c10::Device device, Engine engine)
    : launcher_(forward.fusion, device, engine) {
  if (contains(forward.differentiable, true)) {
    derivative_ = std::make_shared<Derivative>(std::move(forward), device, engine);
  }
}

void AutogradLauncher::record(const FusionArguments& arguments, const Tensors& outputs) const {
  if (derivative_) attachBackward(derivative_, arguments, outputs);
}

}  // namespace braze::frontend
