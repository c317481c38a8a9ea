#include "frontend/torchscript/normalize.h"

#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/ir/constants.h>
#include <torch/csrc/jit/ir/ir.h>
#include <torch/csrc/jit/passes/dead_code_elimination.h>

#include <optional>
#include <vector>

#include "csrc/base/containers.h"

namespace braze::frontend {
namespace {

namespace jit = torch::jit;

/// Replaces each node for which `rewrite` inserts something and returns the new outputs, and goes
/// on with what was inserted. Returns whether there was any.
template <class Rewrite>
bool rewriteNodes(jit::Block& block, Rewrite rewrite) {
  bool changed = false;
  for (jit::Node* node = block.param_node()->next(); node != block.return_node();) {
    for (jit::Block* inner : node->blocks()) changed |= rewriteNodes(*inner, rewrite);
    jit::Node* before = node->prev();
    const jit::WithInsertPoint here(node);
    const std::optional<std::vector<jit::Value*>> outputs = rewrite(*node);
    if (!outputs) {
      node = node->next();
      continue;
    }
    for (size_t i = 0; i < outputs->size(); ++i) node->output(i)->replaceAllUsesWith((*outputs)[i]);
    node->destroy();
    node = before->next();
    changed = true;
  }
  return changed;
}

using Rewritten = std::optional<std::vector<jit::Value*>>;

Rewritten inlineCall(jit::Node& node) {
  c10::ArrayRef<jit::Value*> arguments = node.inputs();
  jit::Function* callee = nullptr;
  if (node.kind() == jit::prim::CallFunction) {
    callee = node.input(0)->type()->expectRef<c10::FunctionType>().function();
    arguments = arguments.slice(1);
  } else if (node.kind() == jit::prim::CallMethod) {
    const auto type = node.input(0)->type()->cast<c10::ClassType>();
    if (type) callee = &type->getMethod(node.s(jit::attr::name));
  }
  if (callee == nullptr || !callee->isGraphFunction()) return std::nullopt;
  callee->ensure_defined();
  return jit::insertGraph(*node.owningGraph(), *jit::toGraphFunction(*callee).graph(), arguments);
}

Rewritten expandChunk(jit::Node& node) {
  jit::Graph& graph = *node.owningGraph();
  jit::Value* pieces = graph.insert(
      jit::aten::chunk, {node.input(), node.i(jit::attr::chunks), node.i(jit::attr::dim)});
  return graph.insertNode(graph.createListUnpack(pieces, node.outputs().size()))->outputs().vec();
}

/// Whether it is the tensor that the tracer makes of a size, and nothing changes it.
bool isSizeTensor(const jit::Value* value) {
  const auto mayChange = [](const jit::Use& use) {
    const c10::FunctionSchema* schema = use.user->maybeSchema();
    return schema != nullptr && schema->hasAnyAliasInfo();
  };
  return value->node()->kind() == jit::prim::NumToTensor &&
         value->node()->input()->type()->kind() == c10::TypeKind::IntType &&
         !anyOf(value->uses(), mayChange);
}

std::optional<int64_t> constantInteger(const jit::Value* value) {
  const std::optional<c10::IValue> constant = jit::toIValue(value);
  if (constant && constant->isInt()) return constant->toInt();
  if (!constant || !constant->isTensor()) return std::nullopt;
  const at::Tensor& tensor = constant->toTensor();
  const bool isInteger =
      tensor.defined() && tensor.is_cpu() && tensor.dim() == 0 && tensor.dtype() == c10::kLong;
  return isInteger ? std::optional(tensor.item<int64_t>()) : std::nullopt;
}

/// The operator on ints that does what `node` does on two 0-dim tensors.
std::optional<c10::Symbol> integerOperator(const jit::Node& node) {
  const size_t arity = node.inputs().size();
  switch (node.kind()) {
    case jit::aten::add:
    case jit::aten::sub:
      if (arity == 3 && constantInteger(node.input(2)) == 1) return node.kind();
      break;
    case jit::aten::mul:
    case jit::aten::remainder:
      if (arity == 2) return node.kind();
      break;
    case jit::aten::floor_divide:
      if (arity == 2) return jit::aten::floordiv;
      break;
    default: break;
  }
  return std::nullopt;
}

Rewritten computeSizeInIntegers(jit::Node& node) {
  jit::Graph& graph = *node.owningGraph();
  if (node.kind() == jit::aten::Int || node.kind() == jit::aten::ScalarImplicit) {
    if (!isSizeTensor(node.input(0))) return std::nullopt;
    return std::vector{node.input(0)->node()->input()};
  }
  const std::optional<c10::Symbol> kind = integerOperator(node);
  if (!kind) return std::nullopt;
  const c10::ArrayRef<jit::Value*> operands = node.inputs().slice(0, 2);
  const auto isInteger = [](const jit::Value* value) {
    return isSizeTensor(value) || constantInteger(value);
  };
  if (!anyOf(operands, isSizeTensor) || !allOf(operands, isInteger)) return std::nullopt;
  const auto integers = mapped(operands, [&](jit::Value* value) {
    return jit::NamedValue(isSizeTensor(value) ? value->node()->input()
                                               : graph.insertConstant(*constantInteger(value)));
  });
  return std::vector{
      graph.insertNode(graph.createNumToTensor(graph.insert(*kind, integers)))->output()};
}

}  // namespace

void inlineCalls(jit::Graph& graph) { rewriteNodes(*graph.block(), inlineCall); }

void normalize(const std::shared_ptr<jit::Graph>& graph) {
  rewriteNodes(*graph->block(), [](jit::Node& node) -> Rewritten {
    if (node.kind() == jit::prim::profile_ivalue) return node.inputs().vec();
    return node.kind() == jit::prim::ConstantChunk ? expandChunk(node) : std::nullopt;
  });
  if (rewriteNodes(*graph->block(), computeSizeInIntegers)) jit::EliminateDeadCode(graph);
}

}  // namespace braze::frontend
