#include "frontend/executor.h"

#include <ATen/MemoryOverlap.h>

#include <optional>
#include <string>
#include <utility>

#include "csrc/base/containers.h"
#include "csrc/base/error.h"
#include "csrc/passes/concretize.h"
#include "frontend/call/launcher.h"
#include "frontend/call/settings.h"
#include "frontend/call/signature.h"
#include "frontend/call/signature_cache.h"

namespace braze {

using namespace frontend;

struct Executor::State {
  Fusion fusion;
  std::optional<Schedule> schedule;
  SignatureCache<Launcher> launchers;

  [[nodiscard]] Launcher compile(const std::vector<at::Tensor>& inputs) const {
    for (const at::Tensor& input : inputs) {
      if (const char* reason = whyNotPlain(input)) throw Error(reason);
      if (input.device() != inputs[0].device()) throw Error("the inputs are on different devices");
    }
    for (const Output& output : fusion.outputs()) {
      const int written = positionOf(fusion.inputs(), output.overwrites);
      if (written >= 0 && at::has_internal_overlap(inputs[written]) == at::MemOverlap::Yes) {
        throw Error("an input that the Fusion overwrites is expanded");
      }
    }
    return {concretize(fusion, mapped(inputs, layoutOf)), inputs[0].device(), Engine::Kernels,
            schedule ? &*schedule : nullptr};
  }
};

Executor::Executor(Fusion fusion) : state_(new State{std::move(fusion)}) {}

Executor::Executor(Schedule schedule) : state_(new State{schedule.fusion(), std::move(schedule)}) {}

Executor& Executor::emulate(bool allowed) {
  emulate_ = allowed;
  return *this;
}

std::vector<at::Tensor> Executor::run(const std::vector<at::Tensor>& inputs,
                                      const std::vector<Number>& scalars) const {
  const Fusion& fusion = state_->fusion;
  if (inputs.size() != fusion.inputs().size() || scalars.size() != fusion.scalars().size()) {
    throw Error(c10::str("the Fusion takes ", fusion.inputs().size(), " tensors and ",
                         fusion.scalars().size(), " scalars, but was given ", inputs.size(),
                         " and ", scalars.size()));
  }
  if (inputs.empty()) throw Error("an Executor needs an input, which says where to run");
  if (inputs[0].is_cpu() && !emulate_ && cpuEngine == CpuEngine::PyTorch) {
    throw Error("the inputs are on the CPU: move them to a GPU, or call emulate()");
  }

  Signature signature;
  FusionArguments arguments{.scalars = {scalars.begin(), scalars.end()}};
  for (const at::Tensor& input : inputs) {
    signature.add(input);
    arguments.inputs.push_back(&input);
  }
  const auto entry =
      state_->launchers.findOrInsert(signature.key(), [&] { return state_->compile(inputs); });
  if (entry->value.writesOverlap(arguments)) {
    throw Error("an input that the Fusion overwrites shares memory with another");
  }

  std::vector<at::Tensor> results;
  results.reserve(fusion.outputs().size());
  for (at::Tensor& output : entry->value.run(arguments)) {
    if (output.defined()) results.push_back(std::move(output));
  }
  return results;
}

}  // namespace braze
