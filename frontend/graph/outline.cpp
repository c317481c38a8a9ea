#include "frontend/graph/outline.h"

#include <unordered_map>
#include <utility>

#include "csrc/base/containers.h"

namespace braze::frontend {
namespace {

/// For each register, the last of `phases` that reads it, or their number if it is a result.
std::vector<int> lastReaders(const Routine& routine, const std::vector<Phase>& phases) {
  std::vector<int> last(routine.registers, -1);
  const auto note = [&](const std::vector<Operand>& operands, int phase) {
    for (const Operand& operand : operands) {
      if (!operand.isLiteral()) last[operand.source] = phase;
    }
  };
  for (int phase = 0; phase < count(phases); ++phase) {
    for (const int i : phases[phase].instructions) note(routine.instructions[i].inputs, phase);
  }
  note(routine.results, count(phases));
  return last;
}

/// The routine of `members`, whose results are the registers for which `escapes` holds. It gives
/// `call` the inputs and outputs of a call of that.
template <class Escapes>
Routine extract(std::vector<Instruction> members, Escapes escapes, Instruction& call) {
  Routine body{.instructions = std::move(members)};
  std::unordered_map<Register, Register> renamed;

  for (const Instruction& member : body.instructions) {
    for (const Operand& input : member.inputs) {
      if (!input.isLiteral() && renamed.try_emplace(input.source, body.parameters).second) {
        ++body.parameters;
        call.inputs.push_back(input);
      }
    }
    for (const Register output : member.outputs) renamed.emplace(output, kNoRegister);
  }
  body.registers = body.parameters;
  for (Instruction& member : body.instructions) {
    for (Operand& input : member.inputs) {
      if (!input.isLiteral()) input.source = renamed[input.source];
    }
    for (Register& output : member.outputs) {
      if (output == kNoRegister) continue;
      if (escapes(output)) {
        call.outputs.push_back(output);
        body.results.push_back({body.registers});
      }
      output = renamed[output] = body.registers++;
    }
  }
  markLastUses(body);
  return body;
}

}  // namespace

Routine outline(Routine routine, const std::vector<Phase>& phases,
                const std::function<void(Instruction&, Routine)>& makeCall) {
  const std::vector<int> lastReader = lastReaders(routine, phases);
  std::vector<Instruction> original = std::exchange(routine.instructions, {});
  for (int phase = 0; phase < count(phases); ++phase) {
    auto members =
        mapped(phases[phase].instructions, [&](int i) { return std::move(original[i]); });
    if (!phases[phase].fused) {
      std::ranges::move(members, std::back_inserter(routine.instructions));
      continue;
    }
    Instruction& call = routine.instructions.emplace_back();
    const auto escapes = [&](Register value) { return lastReader[value] > phase; };
    makeCall(call, extract(std::move(members), escapes, call));
  }
  markLastUses(routine);
  return routine;
}

}  // namespace braze::frontend
