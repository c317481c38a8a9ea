#include "runtime/program.h"

#include <unordered_map>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "csrc/ir/text.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/disk_cache.h"
#include "runtime/faults.h"
#include "runtime/first_shapes.h"
#include "runtime/options.h"
#include "runtime/program_state.h"
#include "runtime/stats.h"
#include "runtime/tuning/queue.h"
#include "runtime/tuning/tune_program.h"
#include "runtime/tuning/winners.h"

namespace braze {
namespace {

void dumpKernels(const Plan& plan, const LoweredPlan& lowered, const DeviceDescription& device) {
  for (size_t i = 0; i < plan.segments.size(); ++i) {
    const Schedule& schedule = plan.segments[i].schedule;
    const LoweredKernel& kernel = lowered.kernels[i];
    dump("schedule", [&] {
      const LaunchShape& shape = kernel.shape;
      return fmt::format("{}: {} blocks of {} threads, {} shared bytes, clusters of {}{}\n{}{}",
                         kernel.code.name, shape.blocks, shape.threads, shape.sharedBytes,
                         shape.clusterBlocks, shape.cooperative ? ", cooperative" : "",
                         toString(schedule.fusion()), toString(schedule));
    });
    dump("cuda", [&] { return "\n" + kernel.code.source; });
    dump("ptx", [&] {
      return "\n" + compileKernel(kernel.code, device.architecture, BinaryFormat::Ptx).binary;
    });
  }
}

/// That of any Program of the same Fusion that is alive, so that a model's layers are planned once.
std::shared_ptr<Program::State> sharedState(Fusion concrete, DeviceIndex device) {
  struct Registry {
    std::mutex mutex;
    std::unordered_map<std::string, std::weak_ptr<Program::State>> states;
    size_t sizeAtNextSweep = 0;
  };
  static auto& registry = *new Registry;  // calls may outlive statics
  std::string key = fmt::format("{} {} {}", device, static_cast<int>(options().tune),
                                digestOf(toString(concrete)));
  const std::lock_guard lock(registry.mutex);
  if (registry.states.size() >= registry.sizeAtNextSweep) {
    std::erase_if(registry.states, [](const auto& entry) { return entry.second.expired(); });
    registry.sizeAtNextSweep = 2 * registry.states.size() + 1;
  }
  std::weak_ptr<Program::State>& known = registry.states[std::move(key)];
  std::shared_ptr<Program::State> state = known.lock();
  if (!state)
    known = state =
        std::make_shared<Program::State>(std::move(concrete), Device::at(device), nullptr);
  return state;
}

}  // namespace

Program::State::State(Fusion concrete, Device& device, const Schedule* schedule)
    : fusion_(std::move(concrete)),
      device_(device),
      schedule_(schedule != nullptr ? std::optional(*schedule) : std::nullopt) {}

bool Program::State::isTunable() const {
  return !schedule_ && options().tune != TuneMode::Off && isWorthTiming(device_);
}

void Program::State::start() {
  const std::lock_guard lock(starting_);
  if (hasStarted_) return;
  dump("ir", [&] { return "\n" + toString(fusion_); });
  buildFirstPlan();
  hasStarted_ = true;
  increment(Counter::Programs);
}

void Program::State::buildFirstPlan() {
  const bool tunable = isTunable();
  if (tunable && adoptStoredWinner()) return;
  if (!schedule_ && options().tune != TuneMode::Off && claimExactKernels(fusion_)) buildExact();
  if (current(/*deterministic=*/false).plan.segments.empty() || !tunable) return;
  offerForTuning(shared_from_this());
  if (options().tune == TuneMode::Auto) callsUntilHot_ = kCallsBeforeAutoTuning;
}

void Program::State::run(const CallArguments& call) {
  if (callsUntilHot_.load(std::memory_order_relaxed) > 0 && !call.deterministic &&
      --callsUntilHot_ == 0) {
    tuneInBackground(shared_from_this());
  }
  const Variant& variant = current(call.deterministic);
  if (!variant.launches.run(call)) runInstead(variant, call);
}

bool Program::State::adoptStoredWinner() {
  if (auto winner = loadWinner(fusion_, device_)) {
    adoptWinner(std::move(winner->plan), winner->lowered);
  }
  return isTuned();
}

void Program::State::adoptWinner(Plan plan, const LoweredPlan& lowered) {
  const std::lock_guard lock(mutex_);
  const Variant& variant = keep(std::move(plan), lowered);
  if (!variant.launches.fits()) return;
  winner_ = &variant;
  increment(Counter::Tuned);
}

void Program::State::buildExact() {
  const std::lock_guard lock(mutex_);
  passFaultPoint(FaultPoint::Schedule);
  try {
    const Variant& chosen = lowerAndKeep(choosePlan(fusion_, device_.description(), Sizes::Exact));
    if (chosen.launches.fits()) exact_ = &chosen;
  } catch (const ScheduleError&) {
    // The cost model only estimates shared memory. The kernels of the class need less of it.
    exact_ = nullptr;
  }
}

const Program::State::Variant& Program::State::buildFirstChoice() {
  const std::lock_guard lock(mutex_);
  if (firstChoice_ == nullptr) {
    passFaultPoint(FaultPoint::Schedule);
    const Variant& chosen = lowerAndKeep(schedule_ ? planFromSchedule(fusion_, *schedule_)
                                                   : choosePlan(fusion_, device_.description()));
    firstChoice_ = chosen.launches.fits() ? &chosen : &plainForm();
  }
  return *firstChoice_;
}

const Program::State::Variant& Program::State::plainForm() {
  if (plain_ == nullptr) plain_ = &lowerAndKeep(plainPlan(fusion_, device_.description()));
  check<InternalError>(plain_->launches.fits(), "the plain form does not fit on the device");
  return *plain_;
}

const Program::State::Variant& Program::State::keep(Plan plan, const LoweredPlan& lowered) {
  dumpKernels(plan, lowered, device_.description());
  return *variants_.emplace_back(new Variant{std::move(plan), LaunchPlan(lowered, device_)});
}

const Program::State::Variant& Program::State::lowerAndKeep(Plan plan) {
  passFaultPoint(FaultPoint::Lower);
  const LoweredPlan lowered = lowerPlan(plan, device_.description());
  return keep(std::move(plan), lowered);
}

void Program::State::runInstead(const Variant& refused, const CallArguments& call) {
  {
    const std::lock_guard lock(mutex_);
    check<InternalError>(&refused != plain_, "the driver refused to launch the plain form");
    if (winner_ == &refused) winner_ = nullptr;
    if (exact_ == &refused) exact_ = nullptr;
    if (firstChoice_ == &refused) firstChoice_ = &plainForm();
  }
  run(call);
}

Program::Program(Fusion concrete, DeviceIndex device, const Schedule* schedule)
    : state_(schedule != nullptr
                 ? std::make_shared<State>(std::move(concrete), Device::at(device), schedule)
                 : sharedState(std::move(concrete), device)) {
  state_->start();
}

const Fusion& Program::fusion() const { return state_->fusion(); }

int Program::kernels() const {
  return count(state_->current(/*deterministic=*/false).plan.segments);
}

bool Program::isTuned() const { return state_->isTuned(); }

void Program::tune() const {
  if (state_->isTunable() && !state_->current(/*deterministic=*/false).plan.segments.empty())
    tuneProgram(*state_);
}

void Program::run(const CallArguments& arguments) const { state_->run(arguments); }

}  // namespace braze
