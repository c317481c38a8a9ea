#include "frontend/group/random_calls.h"

#include <ATen/ops/ones_like.h>

#include <memory>
#include <utility>

#include "csrc/base/containers.h"
#include "frontend/aten/translator.h"
#include "frontend/call/signature.h"
#include "frontend/group/group.h"

namespace braze::frontend {
namespace {

/// A group of `instruction` alone, which takes all its operands as arguments.
std::shared_ptr<Group> groupOf(Instruction instruction) {
  Routine routine{.parameters = count(instruction.inputs)};
  for (Operand& input : instruction.inputs) input = {routine.registers++};
  for (Register& output : instruction.outputs) {
    output = routine.registers++;
    routine.results.push_back({output});
  }
  routine.instructions.push_back(std::move(instruction));
  markLastUses(routine);
  return std::make_shared<Group>(std::move(routine), GroupOptions{.depth = 1});
}

/// A group cannot write to every tensor, such as one that needs a gradient. So it draws into a
/// tensor of ones, which PyTorch then applies.
BoxedCall drawInPlace(const Instruction& instruction) {
  return [group = groupOf(instruction), eager = instruction.call, arity = instruction.inputs.size(),
          overwrites = instruction.name == "aten::bernoulli_"](Stack& stack) {
    c10::IValue& first = stack[stack.size() - arity];
    const at::Tensor target = first.toTensor();
    if (whyNotPlain(target) != nullptr || isDispatchIntercepted()) return eager(stack);
    at::Tensor drawn;
    {
      const c10::InferenceMode withVersions(false);
      drawn = at::ones_like(target);
    }
    first = drawn;
    group->run(stack);
    if (drawn._version() > 0) overwrites ? target.copy_(drawn) : target.mul_(drawn);
    stack.back() = target;
  };
}

}  // namespace

void drawAsKernelsDo(Routine& routine) {
  for (Instruction& instruction : routine.instructions) {
    for (Routine& block : instruction.blocks) drawAsKernelsDo(block);
    if (instruction.schema == nullptr || !aten::isRandom(*instruction.schema)) continue;
    if (instruction.schema->is_mutable()) {
      instruction.call = drawInPlace(instruction);
    } else {
      instruction.call = [group = groupOf(instruction)](Stack& stack) { group->run(stack); };
    }
  }
}

}  // namespace braze::frontend
