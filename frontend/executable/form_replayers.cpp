#include "frontend/executable/form_replayers.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "csrc/base/containers.h"
#include "frontend/executable/eligibility.h"
#include "frontend/executable/replayer.h"
#include "frontend/graph/outline.h"
#include "frontend/group/tracer.h"

namespace braze::frontend {
namespace {

/// A constant, an attribute, or arithmetic on the host. Nothing that is replayed can affect it.
bool isIndependentOfDevice(const Instruction& instruction) {
  if (instruction.whyDeclined == kOnHost) return (instruction.writes & ~kProgramOrder) == 0;
  return instruction.kind == Instruction::Kind::Call && !instruction.group &&
         instruction.reads == 0 && instruction.writes == 0;
}

bool launches(const Instruction& instruction) {
  return instruction.group || instruction.movesData || !instruction.blocks.empty();
}

std::vector<Phase> findRuns(const Routine& routine, const std::vector<int>& excluded) {
  std::vector<Phase> phases;
  Phase before{false};
  Phase run{true};
  std::vector<bool> madeInRun(routine.registers);
  const auto endRun = [&] {
    run.fused = anyOf(run.instructions, [&](int i) { return launches(routine.instructions[i]); });
    phases.push_back(std::exchange(before, {false}));
    phases.push_back(std::exchange(run, {true}));
    madeInRun.assign(routine.registers, false);
  };
  for (int i = 0; i < count(routine.instructions); ++i) {
    const Instruction& instruction = routine.instructions[i];
    const auto isMadeInRun = [&](const Operand& input) {
      return !input.isLiteral() && madeInRun[input.source];
    };
    const bool isRecorded = mayBeRecorded(instruction) && !std::ranges::binary_search(excluded, i);
    if (isRecorded) {
      run.instructions.push_back(i);
      for (const Register output : instruction.outputs) {
        if (output != kNoRegister) madeInRun[output] = true;
      }
      continue;
    }
    if (!isIndependentOfDevice(instruction) || anyOf(instruction.inputs, isMadeInRun)) endRun();
    before.instructions.push_back(i);
  }
  endRun();
  return phases;
}

}  // namespace

Routine formReplayers(Routine routine, const std::vector<int>& excluded, int depth) {
  const std::vector<Phase> phases = findRuns(routine, excluded);
  routine = outline(std::move(routine), phases, [&](Instruction& call, Routine body) {
    call.name = "braze::replayer";
    call.call = [replayer = std::make_shared<Replayer>(std::move(body), depth)](Stack& stack) {
      replayer->run(stack);
    };
  });
  for (Instruction& instruction : routine.instructions) {
    for (Routine& block : instruction.blocks) block = formReplayers(std::move(block), {}, depth);
  }
  return routine;
}

}  // namespace braze::frontend
