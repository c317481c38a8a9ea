#include "frontend/group/form_groups.h"

#include <memory>
#include <unordered_map>
#include <utility>

#include "csrc/base/containers.h"
#include "frontend/graph/phases.h"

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

/// A call of a Group of `members`, whose results are the registers for which `escapes` holds.
template <class Escapes>
Instruction makeGroup(std::vector<Instruction> members, Escapes escapes, GroupOptions options) {
  Instruction call{.name = "braze::group"};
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
  call.group = std::make_shared<Group>(std::move(body), options);
  call.call = [group = call.group](Stack& stack) { group->run(stack); };
  return call;
}

}  // namespace

void makeOpaque(Instruction& instruction, const std::string& reason) {
  instruction.role = Role::Opaque;
  instruction.writes |= kProgramOrder;
  instruction.whyDeclined = reason;
}

Routine formGroups(Routine routine, GroupOptions options) {
  const std::vector<Phase> phases = arrangeInPhases(routine);
  const std::vector<int> lastReader = lastReaders(routine, phases);
  std::vector<Instruction> original = std::exchange(routine.instructions, {});
  for (int phase = 0; phase < count(phases); ++phase) {
    auto members =
        mapped(phases[phase].instructions, [&](int i) { return std::move(original[i]); });
    if (phases[phase].fused) {
      const auto escapes = [&](Register value) { return lastReader[value] > phase; };
      routine.instructions.push_back(makeGroup(std::move(members), escapes, options));
      continue;
    }
    for (Instruction& member : members) {
      for (Routine& block : member.blocks) block = formGroups(std::move(block), options);
      routine.instructions.push_back(std::move(member));
    }
  }
  markLastUses(routine);
  return routine;
}

}  // namespace braze::frontend
