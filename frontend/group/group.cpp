#include "frontend/group/group.h"

#include <utility>

#include "csrc/base/containers.h"
#include "frontend/call/autograd_launcher.h"
#include "frontend/call/call_log.h"
#include "frontend/call/failure.h"
#include "frontend/call/settings.h"
#include "frontend/graph/observer.h"
#include "frontend/group/donation.h"
#include "frontend/group/form_groups.h"
#include "frontend/group/random_calls.h"
#include "frontend/group/tracer.h"
#include "runtime/faults.h"
#include "runtime/options.h"
#include "runtime/stats.h"

namespace braze::frontend {
namespace {

/// Each split copies the routine, so one that is refused again and again is left to PyTorch.
constexpr int kMaxSplitDepth = 24;

std::string describe(const std::vector<std::string>& operators) {
  std::string text;
  for (const std::string& name : operators) text += name + "\n";
  return text;
}

}  // namespace

struct Group::Compiled {
  Trace trace;                               ///< without its Fusion
  std::optional<AutogradLauncher> launcher;  ///< absent if the results are all views or numbers
  std::unique_ptr<Donation> donation;
  mutable std::atomic<bool> awaitsTuning = false;
};

Group::Group(Routine routine, GroupOptions options)
    : routine_(std::move(routine)), options_(options), writes_(writesTensors(routine_)) {
  if (options.depth == 0) drawAsKernelsDo(routine_);
}

void Group::run(Stack& stack) {
  Signature signature;
  addArguments(signature, stack);
  EntryPtr entry = outcomes_.find(signature.key());
  if (!entry) entry = compile(stack);

  const Outcome& outcome = entry->value;
  const char* reason = outcome.compiled ? launch(entry, signature, stack) : outcome.reason.c_str();
  if (reason == nullptr) return;
  if (!outcome.isChoice) {
    increment(Counter::Fallbacks);
    if (Observer* observer = Observer::active()) observer->noteFallback();
  }
  if (CallLog* log = CallLog::active()) log->fallbackReason = reason;
  frontend::run(outcome.split ? *outcome.split : routine_, stack);
}

void Group::addArguments(Signature& signature, const Stack& stack) const {
  const ArgumentSet pinned = pinned_.load(std::memory_order_relaxed);
  const c10::IValue* arguments = stack.data() + stack.size() - routine_.parameters;
  for (int i = 0; i < routine_.parameters; ++i) {
    signature.add(arguments[i], (pinned & onlyArgument(i)) != 0);
    if (!writes_) continue;
    signature.add(static_cast<int64_t>(isDisposable(arguments[i])));
    signature.add(firstOfSameTensor({arguments, arguments + i + 1}));
  }
}

Group::EntryPtr Group::compile(const Stack& stack) {
  const std::lock_guard lock(compiling_);
  Signature before;
  addArguments(before, stack);
  if (EntryPtr entry = outcomes_.find(before.key())) return entry;

  Outcome outcome = translate(stack);
  Signature after;  // with the numbers that the translation has pinned
  addArguments(after, stack);
  return outcomes_.insert(after.key(), std::move(outcome));
}

Group::Outcome Group::translate(const Stack& stack) {
  auto compiled = std::make_shared<Compiled>();
  Trace& traced = compiled->trace;
  const Fusion* fusion = nullptr;
  try {
    passFaultPoint(FaultPoint::Translate);
    ArgumentSet pinned = pinned_;
    auto result = trace(routine_, std::span(stack).last(routine_.parameters), pinned);
    pinned_ = pinned;
    if (const auto* refusal = std::get_if<Refusal>(&result)) {
      dump("graph", [&] { return "left to PyTorch: " + refusal->reason; });
      const bool splits = !refusal->instructions.empty() && options_.depth < kMaxSplitDepth;
      return {nullptr, refusal->reason,
              splits ? splitAround(refusal->instructions, refusal->reason) : nullptr,
              refusal->isChoice && (splits || refusal->instructions.empty())};
    }
    traced = std::get<Trace>(std::move(result));
    dump("graph", [&] { return describe(traced.operators); });

    fusion = &traced.forward.fusion;
    if (!fusion->outputs().empty() || fusion->randomStreams() > 0) {
      const bool reference = traced.device.is_cpu() && cpuEngine >= CpuEngine::Reference;
      compiled->launcher.emplace(traced.forward, traced.device,
                                 reference ? Engine::Reference : Engine::Kernels);
      compiled->awaitsTuning = options_.tunes && !reference;
      if (!compiled->launcher->isDifferentiable())
        compiled->donation = Donation::find(traced, compiled->launcher->launcher());
    }
    traced.forward = {};
    return {std::move(compiled)};
  } catch (...) {
    return {nullptr, absorbFailure(fusion, traced.device)};
  }
}

std::shared_ptr<const Routine> Group::splitAround(const std::vector<int>& instructions,
                                                  const std::string& reason) {
  std::shared_ptr<const Routine>& split = splits_[instructions];
  if (!split) {
    Routine copy = routine_;
    for (const int instruction : instructions) makeOpaque(copy.instructions[instruction], reason);
    split = std::make_shared<Routine>(
        formGroups(std::move(copy), {options_.depth + 1, options_.tunes}));
  }
  return split;
}

const Launcher& Group::chooseLauncher(const Compiled& compiled, const Signature& signature,
                                      const Stack& stack) const {
  const Launcher& plain = compiled.launcher->launcher();
  if (!compiled.donation) return plain;
  // Others may hold a list, and so its elements.
  const c10::IValue& donor = signature.leaf(compiled.trace.inputs[compiled.donation->input()]);
  const auto isDonor = [&](const c10::IValue& argument) { return &argument == &donor; };
  if (!anyOf(std::span(stack).last(routine_.parameters), isDonor) || !mayBeDonated(donor))
    return plain;
  try {
    const Launcher* donating = compiled.donation->launcherFor(plain, compiled.trace.device);
    return donating != nullptr ? *donating : plain;
  } catch (const std::exception&) {
    absorbFailure(nullptr, compiled.trace.device);
    return plain;
  }
}

const char* Group::launch(const EntryPtr& entry, const Signature& signature, Stack& stack) {
  const Compiled& compiled = *entry->value.compiled;
  const Trace& traced = compiled.trace;
  FusionArguments arguments;
  for (const int leaf : traced.inputs) arguments.inputs.push_back(&signature.leaf(leaf).toTensor());
  for (const ScalarSource& source : traced.scalars) {
    arguments.scalars.push_back(source.valueIn(signature));
    if (!source.use.admits(arguments.scalars.back())) return "a number overflows a tensor's dtype";
  }

  Tensors outputs;
  if (compiled.launcher) {
    const Launcher& plain = compiled.launcher->launcher();
    const Launcher& launcher = chooseLauncher(compiled, signature, stack);
    if (launcher.writesOverlap(arguments)) return "it writes to memory that another argument views";
    if (compiled.awaitsTuning.load(std::memory_order_relaxed)) {
      launcher.program()->tune();
      compiled.awaitsTuning = false;
    }
    arguments.writtenUnseen = traced.writtenUnseen;
    arguments.redraws = compiled.launcher->isDifferentiable();
    try {
      outputs = launcher.run(arguments);
    } catch (const IndexError& error) {
      TORCH_CHECK_INDEX(false, error.what());
    } catch (const std::exception&) {
      // The reference evaluator's one error is a bad index, which eager rejects in its own words.
      if (!launcher.program()) return "an index is out of range";
      const std::string cause = absorbFailure(&launcher.fusion(), traced.device);
      outcomes_.insert(entry->key, {nullptr, cause});
      return "its launch failed";
    }
    compiled.launcher->record(arguments, outputs);
    if (CallLog* log = CallLog::active()) log->addFused(traced.operators, launcher);
    if (Observer* observer = Observer::active()) {
      observer->noteKernels(
          {{entry, &launcher}, signature, traced.scalars, arguments, outputs, &launcher != &plain});
    }
    if (&launcher != &plain) compiled.donation->deliver(plain, arguments, outputs);
  }
  traced.recipe.deliver(signature, arguments, outputs, routine_.parameters, stack);
  return nullptr;
}

}  // namespace braze::frontend
