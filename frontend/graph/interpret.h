#pragma once

#include <c10/util/SmallVector.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "frontend/graph/routine.h"

namespace braze::frontend {

/// Walks a Routine for both running and tracing it. `Machine` gives the meaning of values:
/// `literal` makes one, `inspect` reads one that control flow depends on, `call` runs an
/// instruction on the stack, and `enter` is told of each instruction and how deeply it is nested.
template <class Machine>
class Interpreter {
 public:
  using Value = typename Machine::Value;

  Interpreter(Machine& machine, std::vector<Value>& stack) : machine_(machine), stack_(stack) {}

  void run(const Routine& routine, int depth = 0) {
    Registers registers(routine.registers);
    for (int i = routine.parameters; i-- > 0;) registers[i] = pop();
    for (const Instruction& instruction : routine.instructions) {
      machine_.enter(instruction, depth);
      push(instruction.inputs, registers);
      switch (instruction.kind) {
        case Instruction::Kind::Call: machine_.call(instruction, stack_); break;
        case Instruction::Kind::If: branch(instruction, depth + 1); break;
        case Instruction::Kind::Loop: loop(instruction, depth + 1); break;
      }
      for (size_t i = instruction.outputs.size(); i-- > 0;) {
        const Register target = instruction.outputs[i];
        if (target != kNoRegister) registers[target] = std::move(stack_.back());
        stack_.pop_back();
      }
    }
    push(routine.results, registers);
  }

 private:
  using Registers = c10::SmallVector<Value, 16>;

  void push(const std::vector<Operand>& operands, Registers& registers) {
    for (const Operand& operand : operands) {
      if (operand.isLiteral()) {
        stack_.push_back(machine_.literal(operand.literal));
      } else if (operand.lastUse) {
        stack_.push_back(std::move(registers[operand.source]));
      } else {
        stack_.push_back(registers[operand.source]);
      }
    }
  }

  Value pop() {
    Value top = std::move(stack_.back());
    stack_.pop_back();
    return top;
  }

  /// Removes the value that has `above` others over it.
  c10::IValue take(size_t above) {
    const auto position = stack_.end() - static_cast<std::ptrdiff_t>(above) - 1;
    c10::IValue value = machine_.inspect(*position);
    stack_.erase(position);
    return value;
  }

  void branch(const Instruction& instruction, int depth) {
    run(instruction.blocks[take(instruction.inputs.size() - 1).toBool() ? 0 : 1], depth);
  }

  void loop(const Instruction& instruction, int depth) {
    const size_t carried = instruction.outputs.size();
    std::vector<Value> captured(instruction.inputs.size() - 2 - carried);
    for (size_t i = captured.size(); i-- > 0;) captured[i] = pop();
    const int64_t trips = take(carried + 1).toInt();
    for (int64_t i = 0; take(carried).toBool() && i < trips; ++i) {
      machine_.enter(instruction, depth);
      stack_.insert(stack_.end() - static_cast<std::ptrdiff_t>(carried), machine_.literal(i));
      stack_.insert(stack_.end(), captured.begin(), captured.end());
      run(instruction.blocks[0], depth);
    }
  }

  Machine& machine_;
  std::vector<Value>& stack_;
};

}  // namespace braze::frontend
