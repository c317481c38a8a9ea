#pragma once

#include <chrono>
#include <vector>

#include "runtime/tuning/worker.h"
#include "scheduler/tuning.h"

namespace braze {

/// How long the worker may take before it counts as hung.
struct Patience {
  std::chrono::milliseconds compile = std::chrono::seconds(60);
  std::chrono::milliseconds run = std::chrono::seconds(10);
};

/// Lowers Plans here, and has the worker compile, check and time them.
class WorkerMeasurer : public Measurer {
 public:
  /// Throws Error if the worker cannot start.
  WorkerMeasurer(TuningProblem problem, Device& device, Patience patience = {});

  /// Throws Error if the reference cannot be run.
  std::vector<Outcome> measure(const std::vector<Plan>& plans, Timing timing) override;

 private:
  [[nodiscard]] virtual LoweredPlan lower(const Plan& plan) const;
  [[nodiscard]] Outcome measureOne(const LoweredPlan& plan, Timing timing, bool built);

  const TuningProblem problem_;
  const Device& device_;
  const Patience patience_;
  Worker worker_;
};

/// The TuningProblem whose right results are those of the plain form.
[[nodiscard]] TuningProblem plainProblem(const Fusion& concrete, const DeviceDescription& device);

}  // namespace braze
