#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/launch_plan.h"
#include "runtime/program.h"

namespace braze {

/// The plans of one Program. A plan that has been built stays, since a call may be using it.
class Program::State : public std::enable_shared_from_this<State> {
 public:
  struct Variant {
    Plan plan;
    LaunchPlan launches;
  };

  State(Fusion concrete, Device& device, const Schedule* schedule);

  [[nodiscard]] const Fusion& fusion() const { return fusion_; }
  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] bool isTuned() const { return winner_ != nullptr; }
  [[nodiscard]] bool isTunable() const;

  /// What a call runs now.
  [[nodiscard]] const Variant& current(bool deterministic) {
    const Variant* variant = deterministic ? nullptr : winner_.load(std::memory_order_acquire);
    if (variant == nullptr && !deterministic) variant = exact_.load(std::memory_order_acquire);
    if (variant == nullptr) variant = firstChoice_.load(std::memory_order_acquire);
    return variant != nullptr ? *variant : buildFirstChoice();
  }

  /// Takes a stored winner, if tuning applies and there is one, and else builds the first choice.
  /// Only the first call that succeeds does anything.
  void start();
  void run(const CallArguments& call);

  /// Whether there is one, which then runs from now on.
  bool adoptStoredWinner();
  /// Runs `plan`, which was lowered to `lowered`, from now on, if the device can hold it.
  void adoptWinner(Plan plan, const LoweredPlan& lowered);

 private:
  void buildFirstPlan();
  void buildExact();
  const Variant& buildFirstChoice();
  const Variant& plainForm();
  const Variant& keep(Plan plan, const LoweredPlan& lowered);
  const Variant& lowerAndKeep(Plan plan);
  void runInstead(const Variant& refused, const CallArguments& call);

  const Fusion fusion_;
  Device& device_;
  const std::optional<Schedule> schedule_;
  std::atomic<const Variant*> winner_ = nullptr;
  /// For these sizes alone. It depends on which sizes came before, so deterministic calls pass it
  /// by.
  std::atomic<const Variant*> exact_ = nullptr;
  std::atomic<const Variant*> firstChoice_ = nullptr;  ///< built when it is first needed
  std::atomic<int> callsUntilHot_ = 0;                 ///< counts only while above 0

  std::mutex starting_;
  bool hasStarted_ = false;

  std::mutex mutex_;  ///< for what follows, and for changes to the plans above
  std::vector<std::unique_ptr<Variant>> variants_;
  const Variant* plain_ = nullptr;
};

}  // namespace braze
