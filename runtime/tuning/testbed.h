#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/launch_plan.h"
#include "runtime/tuning/comparer.h"
#include "runtime/tuning/problem.h"
#include "scheduler/tuning.h"

namespace braze {

/// Seeded arguments for one TuningProblem, on which candidates are checked and timed. A bad
/// candidate may take the process down, so only the tuning worker makes one.
///
/// A *set* is all the arguments of one call in one stretch of memory, with guard zones between
/// them.
class Testbed {
 public:
  /// Runs the reference. Throws Error if that fails, or if it needs over half of the free memory.
  Testbed(TuningProblem problem, Device& device);

  [[nodiscard]] Outcome measure(const LoweredPlan& plan, Timing timing);

 private:
  struct Slot {
    TensorSpan operand;
    int64_t offset;  ///< in its set
    double typicalSize = 0;
  };

  [[nodiscard]] std::byte* set(int64_t position) const;
  [[nodiscard]] std::shared_ptr<std::byte> allocate(int64_t bytes) const;
  void fillInputs(bool positive);
  /// False if NaNs would hide what the results are.
  bool surveyResults();

  void run(const LaunchPlan& launches, std::byte* arguments, void* stream) const;
  /// On the seeded inputs, with everything else poisoned.
  void runAfresh(const LaunchPlan& launches, int64_t scratchBytes, std::byte* arguments);
  [[nodiscard]] Outcome judge(int64_t scratchBytes) const;
  [[nodiscard]] double time(const LaunchPlan& launches, int64_t calls, int replays) const;

  const TuningProblem problem_;
  Device& device_;
  const Comparer comparer_;
  std::vector<Slot> slots_;  ///< the inputs, then the outputs
  int64_t setBytes_ = 0;
  int64_t rotatingSets_ = 0;
  std::shared_ptr<std::byte> sets_;
  std::shared_ptr<std::byte> scratch_;
  int64_t scratchRoom_ = 0;
};

/// The bytes that a large copy reads and writes in a microsecond.
[[nodiscard]] double measureCopySpeed(Device& device);

}  // namespace braze
