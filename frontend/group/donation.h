// Lets a large result take the memory of an argument that nothing else holds, as the gradient of
// a loss takes that of its logits.
#pragma once

#include <mutex>
#include <optional>

#include "frontend/call/launcher.h"
#include "frontend/group/tracer.h"

namespace braze::frontend {

class Donation {
 public:
  /// Null unless an input and a result of `trace` are large and alike. `launcher` runs its Fusion.
  [[nodiscard]] static std::unique_ptr<Donation> find(const Trace& trace, const Launcher& launcher);

  Donation(int input, int output) : input_(input), output_(output) {}

  [[nodiscard]] int input() const { return input_; }

  /// Like `plain`, but it overwrites the input. Null if that would take another kernel.
  [[nodiscard]] const Launcher* launcherFor(const Launcher& plain, c10::Device device);
  /// Fills in the output that such a launch has left undefined.
  void deliver(const Launcher& plain, const FusionArguments& arguments, Tensors& outputs) const;

 private:
  int input_;
  int output_;
  std::once_flag planned_;
  std::optional<Launcher> launcher_;
};

}  // namespace braze::frontend
