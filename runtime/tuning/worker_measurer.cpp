#include "runtime/tuning/worker_measurer.h"

#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "runtime/system/exit_guard.h"
#include "runtime/system/parallel.h"

namespace braze {

WorkerMeasurer::WorkerMeasurer(TuningProblem problem, Device& device, Patience patience)
    : problem_(std::move(problem)), device_(device), patience_(patience), worker_(device) {}

std::vector<Outcome> WorkerMeasurer::measure(const std::vector<Plan>& plans, Timing timing) {
  std::vector<Outcome> outcomes(plans.size());
  Request build{Request::Kind::Build, std::vector<LoweredPlan>(plans.size())};
  parallelFor(count(plans), [&](int i) {
    const ExitGuard guard;
    try {
      build.plans[i] = lower(plans[i]);
    } catch (const ScheduleError& error) {
      outcomes[i] = {Outcome::Kind::Unfit, error.what()};
    } catch (const std::exception& error) {
      outcomes[i] = {Outcome::Kind::CompileFailed, error.what()};
    }
  });
  build.plans.push_back(problem_.reference);

  // If the compiler crashes or hangs here, the candidates are compiled one by one as they are
  // measured, which shows whose fault it was.
  const bool built = worker_.ask(build, patience_.compile).outcome.passed();
  for (size_t i = 0; i < plans.size(); ++i) {
    if (outcomes[i].passed()) outcomes[i] = measureOne(build.plans[i], timing, built);
  }
  return outcomes;
}

LoweredPlan WorkerMeasurer::lower(const Plan& plan) const {
  return lowerPlan(plan, device_.description());
}

Outcome WorkerMeasurer::measureOne(const LoweredPlan& plan, Timing timing, bool built) {
  if (!worker_.isOpen()) {
    const Reply reply = worker_.ask({Request::Kind::Open, {}, problem_}, patience_.compile);
    check(reply.outcome.passed(), "the reference cannot be run: {}", reply.outcome.detail);
  }
  const Request request{.kind = Request::Kind::Measure, .plans = {plan}, .timing = timing};
  return worker_.ask(request, built ? patience_.run : patience_.compile).outcome;
}

TuningProblem plainProblem(const Fusion& concrete, const DeviceDescription& device) {
  const ExitGuard guard;
  return problemOf(concrete, lowerPlan(plainPlan(concrete, device), device));
}

}  // namespace braze
