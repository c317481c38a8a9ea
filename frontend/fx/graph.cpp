#include "frontend/fx/graph.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <c10/core/GradMode.h>

#include <optional>
#include <unordered_set>
#include <utility>

#include "csrc/base/containers.h"
#include "frontend/call/settings.h"
#include "frontend/executable/form_replayers.h"
#include "frontend/graph/phases.h"
#include "frontend/group/form_groups.h"
#include "frontend/group/group.h"
#include "frontend/group/products.h"
#include "frontend/group/tracer.h"
#include "runtime/system/parallel.h"

namespace braze::frontend {
namespace {

/// AOTAutograd makes each graph's first call under a dispatch mode, to check custom operators.
/// As with any compiler's kernels, modes do not see into the groups of an FX graph.
c10::impl::LocalDispatchKeySet keysWithoutModes() {
  c10::impl::LocalDispatchKeySet keys = c10::impl::tls_local_dispatch_key_set();
  keys.included_ = keys.included_ - c10::python_ks;
  return keys;
}

std::optional<Stack> argumentsOf(const Instruction& group, const Stack& examples) {
  Stack arguments =
      mapped(group.inputs, [&](const Operand& input) { return examples[input.source]; });
  if (anyOf(arguments, std::mem_fn(&c10::IValue::isNone))) return std::nullopt;
  return arguments;
}

/// With dynamic shapes, Dynamo computes numbers such as `size ** 0.5` as 0-dim CPU tensors. PyTorch
/// runs those operators ahead of the groups, whose kernels take the results as arguments.
void leaveScalarsOnHost(Routine& routine, const Stack& examples) {
  std::vector<bool> onHost(routine.registers);
  const auto isCpuScalar = [&](Register value) {
    const c10::IValue& example = examples[value];
    return example.isTensor() && example.toTensor().is_cpu() && example.toTensor().dim() == 0;
  };
  const auto bringsDevice = [&](const Operand& input) {
    if (input.isLiteral()) return input.literal.isDevice();
    return !examples[input.source].isScalar() && !onHost[input.source];
  };
  for (Instruction& instruction : routine.instructions) {
    if (instruction.role < Role::View || !allOf(instruction.outputs, isCpuScalar)) continue;
    // Where the CPU stands in for the GPU, only its origin tells a host tensor from the others.
    if (cpuEngine != CpuEngine::PyTorch && anyOf(instruction.inputs, bringsDevice)) continue;
    makeOpaque(instruction, kOnHost);
    for (const Register output : instruction.outputs) onHost[output] = true;
  }
}

void leaveTransfersToPyTorch(Routine& routine, const Stack& examples) {
  for (Instruction& instruction : routine.instructions) {
    if (instruction.name != "aten::_to_copy" && !instruction.name.starts_with("aten::copy"))
      continue;
    std::unordered_set<c10::Device> devices;
    const auto note = [&](Register value) {
      if (value != kNoRegister && examples[value].isTensor())
        devices.insert(examples[value].toTensor().device());
    };
    for (const Operand& input : instruction.inputs) note(input.source);
    std::ranges::for_each(instruction.outputs, note);
    if (devices.size() > 1) makeOpaque(instruction, "it copies between devices");
  }
}

/// Groups the routine around the products that cuBLAS gets with the examples' sizes. Groups would
/// find those by themselves, but then could not be compiled ahead.
Routine groupAroundProducts(Routine routine, const Stack& examples, GroupOptions options) {
  const c10::impl::ForceDispatchKeyGuard noModes(keysWithoutModes());
  const c10::impl::ExcludeDispatchKeyGuard noAutocast(c10::autocast_dispatch_keyset);
  while (true) {
    Routine grouped = formGroups(routine, options);
    auto call = grouped.instructions.begin();
    bool isSettled = true;
    for (const Phase& phase : arrangeInPhases(routine)) {
      const Instruction& first = *call;
      call += phase.fused ? 1 : count(phase.instructions);
      const auto arguments = phase.fused ? argumentsOf(first, examples) : std::nullopt;
      if (!arguments) continue;
      const Refusal choice = chooseProducts(first.group->routine(), *arguments);
      for (const int member : choice.instructions)
        makeOpaque(routine.instructions[phase.instructions[member]], choice.reason);
      isSettled = isSettled && choice.instructions.empty();
    }
    if (isSettled) return grouped;
  }
}

}  // namespace

FxGraph::FxGraph(LoweredFx lowered, bool tunes) {
  leaveScalarsOnHost(lowered.routine, lowered.examples);
  leaveTransfersToPyTorch(lowered.routine, lowered.examples);
  Routine grouped =
      groupAroundProducts(std::move(lowered.routine), lowered.examples, {.tunes = tunes});
  for (Instruction& instruction : grouped.instructions) {
    if (!instruction.group) continue;
    instruction.call = [group = instruction.group](Stack& stack) {
      const c10::impl::ForceDispatchKeyGuard noModes(keysWithoutModes());
      group->run(stack);
    };
    if (auto arguments = argumentsOf(instruction, lowered.examples))
      examples_.emplace_back(instruction.group.get(), *std::move(arguments));
  }
  routine_ = formReplayers(std::move(grouped));
}

void FxGraph::run(Stack& stack) {
  // AOTAutograd sees to gradients, views and version counters, and has made autocast explicit.
  const at::AutoDispatchBelowADInplaceOrView noAutograd;
  const c10::AutoGradMode noGradMode(false);
  const c10::impl::ExcludeDispatchKeyGuard noAutocast(c10::autocast_dispatch_keyset);
  if (!hasRun_.load(std::memory_order_relaxed) && !hasRun_.exchange(true)) compileAhead();
  frontend::run(routine_, stack);
}

void FxGraph::compileAhead() {
  const auto calls = std::exchange(examples_, {});
  if (calls.size() < 2) return;
  parallelFor(count(calls), [&calls, keys = keysWithoutModes()](int i) {
    const c10::impl::ForceDispatchKeyGuard sameKeys(keys);
    const c10::AutoGradMode noGradMode(false);
    calls[i].first->prepare(calls[i].second);
  });
}

}  // namespace braze::frontend
