// The pass that `enable` hooks into TorchScript's executor, and the node that it makes.
#include <torch/csrc/jit/codegen/fuser/interface.h>
#include <torch/csrc/jit/ir/ir.h>
#include <torch/csrc/jit/passes/pass_manager.h>
#include <torch/csrc/jit/passes/tensorexpr_fuser.h>
#include <torch/csrc/jit/runtime/custom_operator.h>

#include <mutex>
#include <optional>
#include <unordered_map>

#include "csrc/base/containers.h"
#include "frontend/call/settings.h"
#include "frontend/enable.h"
#include "frontend/graph/phases.h"
#include "frontend/group/group.h"
#include "frontend/torchscript/lower.h"
#include "frontend/torchscript/node_calls.h"
#include "frontend/torchscript/normalize.h"
#include "runtime/program.h"

namespace braze {
namespace frontend {
namespace {

namespace jit = torch::jit;

c10::Symbol groupSymbol() { return c10::Symbol::fromQualString("braze::Group"); }

jit::Operation makeGroupOperation(const jit::Node* node) {
  const std::shared_ptr<jit::Graph>& graph = node->g(jit::attr::Subgraph);
  const auto group = std::make_shared<Group>(lowerBlock(*graph->block()).routine);
  return [graph, group](Stack& stack) { group->run(stack); };
}

// A group may write to its arguments and return views, so no later pass may move or drop it.
const jit::RegisterOperators kGroupOperator({jit::Operator(groupSymbol(), makeGroupOperation,
                                                           c10::AliasAnalysisKind::CONSERVATIVE)});

/// Replaces `members`, which are the last nodes of `block`, with one node.
void mergeIntoGroup(jit::Block& block, const std::vector<jit::Node*>& members) {
  jit::Node* group = block.appendNode(block.owningGraph()->create(groupSymbol(), 0));
  group->setSourceRange(members.back()->sourceRange());
  const auto body = std::make_shared<jit::Graph>();
  group->g_(jit::attr::Subgraph, body);

  std::unordered_map<const jit::Value*, jit::Value*> inside;
  const auto copyOf = [&](jit::Value* value) {
    jit::Value*& copy = inside[value];
    if (copy != nullptr) return copy;
    if (value->node()->inputs().empty() && literalOf(*value)) {
      return copy = body->prependNode(body->createClone(value->node(), {}))->output();
    }
    group->addInput(value);
    return copy = body->addInput()->copyMetadata(value);
  };
  for (jit::Node* member : members) {
    jit::Node* copy = body->appendNode(body->createClone(member, copyOf));
    for (size_t i = 0; i < copy->outputs().size(); ++i) inside[member->output(i)] = copy->output(i);
  }
  // Going backwards, the uses that remain are those outside the group.
  for (size_t i = members.size(); i-- > 0;) {
    for (jit::Value* output : members[i]->outputs()) {
      if (!output->hasUses()) continue;
      body->registerOutput(inside[output]);
      output->replaceAllUsesWith(group->addOutput()->copyMetadata(output));
    }
    members[i]->destroy();
  }
}

void fuseBlock(jit::Block& block) {
  const LoweredBlock lowered = lowerBlock(block);
  for (const Phase& phase : arrangeInPhases(lowered.routine)) {
    const auto members = mapped(phase.instructions, [&](int i) { return lowered.nodes[i]; });
    for (jit::Node* member : members) member->moveBefore(block.return_node());
    if (phase.fused) {
      mergeIntoGroup(block, members);
      continue;
    }
    for (jit::Node* member : members) {
      for (jit::Block* inner : member->blocks()) fuseBlock(*inner);
    }
  }
}

void fuse(std::shared_ptr<jit::Graph>& graph) {
  jit::RemoveProfileNodesAndSpecializeTypes(graph);
  normalize(graph);
  fuseBlock(*graph->block());
}

struct Hook {
  jit::GraphPassNameType pass;
  bool couldFuseOnGpu;
};

std::mutex hookMutex;
std::optional<Hook> hook;

}  // namespace

}  // namespace frontend

void enable(bool emulate) {
  using namespace frontend;
  const std::lock_guard lock(hookMutex);
  cpuEngine = emulate ? CpuEngine::Emulator : CpuEngine::PyTorch;
  if (hook) return;
  hook = Hook{jit::registerPrePass(fuse), jit::canFuseOnGPU()};
  jit::overrideCanFuseOnGPU(false);
  if (!emulate) warmUpCompiler();
}

void disable() {
  using namespace frontend;
  const std::lock_guard lock(hookMutex);
  cpuEngine = CpuEngine::PyTorch;
  if (!hook) return;
  jit::clearPrePass(hook->pass);
  jit::overrideCanFuseOnGPU(hook->couldFuseOnGpu);
  hook.reset();
}

}  // namespace braze
