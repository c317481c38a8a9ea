#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <vector>

#include "csrc/ir/fusion.h"
#include "scheduler/schedule.h"

namespace braze {

/// Runs one Fusion on tensors of any size and layout, compiling for each that it has not met.
/// Any number of threads may call it at once. Its results have no gradient.
class Executor {
 public:
  /// Schedules by itself.
  explicit Executor(Fusion fusion);
  /// Runs the schedule's Fusion as the one kernel that it describes.
  explicit Executor(Schedule schedule);

  /// Lets it take CPU tensors, whose kernels then run on the emulator.
  Executor& emulate(bool allowed = true);

  /// Takes a tensor for each input and a number for each scalar, and returns the fresh outputs.
  /// Throws Error if the arguments do not fit the Fusion.
  [[nodiscard]] std::vector<at::Tensor> run(const std::vector<at::Tensor>& inputs,
                                            const std::vector<Number>& scalars = {}) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
  bool emulate_ = false;
};

}  // namespace braze
