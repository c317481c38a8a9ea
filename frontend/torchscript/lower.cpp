#include "frontend/torchscript/lower.h"

#include <torch/csrc/jit/ir/ir.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "csrc/base/containers.h"
#include "frontend/torchscript/node_calls.h"

namespace braze::frontend {
namespace {

namespace jit = torch::jit;
using Values = std::vector<const jit::Value*>;

/// The values, literals aside, that `blocks` use and do not define.
Values capturedBy(c10::ArrayRef<jit::Block*> blocks) {
  Values captured;
  std::unordered_set<const jit::Value*> known;
  const auto use = [&](const auto& values) {
    for (const jit::Value* value : values) {
      if (known.insert(value).second && !literalOf(*value)) captured.push_back(value);
    }
  };
  for (jit::Block* block : blocks) {
    known.insert(block->inputs().begin(), block->inputs().end());
    for (jit::Node* node : block->nodes()) {
      use(node->inputs());
      if (!node->blocks().empty()) use(capturedBy(node->blocks()));
      known.insert(node->outputs().begin(), node->outputs().end());
    }
    use(block->outputs());
  }
  return captured;
}

/// Gives an If or a Loop the effects of its blocks, and a role if a group can follow them.
void summarizeBlocks(Instruction& instruction) {
  Role strongest = Role::Plain;
  bool followable = true;
  for (const Routine& block : instruction.blocks) {
    for (const Instruction& inner : block.instructions) {
      instruction.reads |= inner.reads;
      instruction.writes |= inner.writes;
      strongest = std::max(strongest, inner.role);
      // A group that reaches one of these hands the whole If to PyTorch.
      const bool complains = inner.name == "prim::RaiseException" || inner.name == "aten::warn";
      followable = followable && (inner.role != Role::Opaque || complains);
    }
  }
  // Following a loop over tensors would take a new kernel for each trip count.
  if (instruction.kind == Instruction::Kind::Loop && strongest > Role::Query) followable = false;
  instruction.role = followable ? strongest : Role::Opaque;
}

class BlockLowering {
 public:
  /// The routine takes the block's own inputs, and then `captured`.
  BlockLowering(jit::Block& block, const Values& captured) {
    for (const jit::Value* input : block.inputs()) define(input);
    for (const jit::Value* value : captured) define(value);
    Routine& routine = result_.routine;
    routine.parameters = routine.registers;
    for (jit::Node* node : block.nodes()) {
      if (node->outputs().size() == 1 && literalOf(*node->output())) continue;
      routine.instructions.push_back(lower(*node));
      result_.nodes.push_back(node);
    }
    for (const jit::Value* output : block.outputs()) routine.results.push_back(operandOf(output));
    markLastUses(routine);
  }

  LoweredBlock take() && { return std::move(result_); }

 private:
  Register define(const jit::Value* value) {
    return registers_[value] = result_.routine.registers++;
  }

  [[nodiscard]] Operand operandOf(const jit::Value* value) const {
    const auto found = registers_.find(value);
    if (found != registers_.end()) return {found->second};
    return {kNoRegister, literalOf(*value).value()};
  }

  Instruction lower(jit::Node& node) {
    Values inputs(node.inputs().begin(), node.inputs().end());
    Instruction instruction;
    if (node.kind() == jit::prim::If || node.kind() == jit::prim::Loop) {
      instruction.name = node.kind().toQualString();
      instruction.kind =
          node.kind() == jit::prim::If ? Instruction::Kind::If : Instruction::Kind::Loop;
      const Values captured = capturedBy(node.blocks());
      append(inputs, captured);
      for (jit::Block* block : node.blocks()) {
        instruction.blocks.push_back(BlockLowering(*block, captured).take().routine);
      }
      summarizeBlocks(instruction);
      const auto isPlain = [](const jit::Value* value) { return isPlainType(*value->type()); };
      if (!allOf(inputs, isPlain)) instruction.role = Role::Opaque;
    } else {
      instruction = callOf(node);
      if (!node.blocks().empty()) append(inputs, capturedBy(node.blocks()));
    }
    for (const jit::Value* input : inputs) instruction.inputs.push_back(operandOf(input));
    for (const jit::Value* output : node.outputs()) instruction.outputs.push_back(define(output));
    return instruction;
  }

  LoweredBlock result_;
  std::unordered_map<const jit::Value*, Register> registers_;
};

}  // namespace

LoweredBlock lowerBlock(jit::Block& block) {
  return BlockLowering(block, capturedBy(&block)).take();
}

}  // namespace braze::frontend
