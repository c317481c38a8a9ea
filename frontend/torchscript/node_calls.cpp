#include "frontend/torchscript/node_calls.h"

#include <torch/csrc/jit/ir/constants.h>
#include <torch/csrc/jit/ir/ir.h>
#include <torch/csrc/jit/runtime/interpreter.h>
#include <torch/csrc/jit/runtime/jit_exception.h>

#include <algorithm>
#include <initializer_list>
#include <mutex>
#include <string_view>
#include <utility>

#include "csrc/base/containers.h"
#include "frontend/torchscript/contexts.h"

namespace braze::frontend {
namespace {

namespace jit = torch::jit;
using c10::TypeKind;

bool holdsKind(const c10::Type& type, TypeKind kind) {
  return type.kind() == kind || anyOf(type.containedTypes(), [&](const c10::TypePtr& contained) {
           return holdsKind(*contained, kind);
         });
}

template <class Predicate>
bool anyType(const jit::Node& node, Predicate holds) {
  const auto test = [&](const jit::Value* value) { return holds(*value->type()); };
  return anyOf(node.inputs(), test) || anyOf(node.outputs(), test);
}

bool isNamed(const jit::Node& node, std::initializer_list<std::string_view> names) {
  return contains(names, std::string_view(node.kind().toUnqualString()));
}

/// Whether the node takes the list and neither changes nor keeps it.
bool onlyReads(const jit::Use& use) {
  const c10::FunctionSchema* schema = use.user->maybeSchema();
  return schema != nullptr && use.user->kind().is_aten() &&
         use.offset < schema->arguments().size() &&
         schema->arguments()[use.offset].alias_info() == nullptr &&
         schema->arguments()[use.offset].type()->kind() != TypeKind::VarType;
}

std::optional<c10::IValue> literalListOf(const jit::Value& value) {
  if (!allOf(value.uses(), onlyReads)) return std::nullopt;
  c10::impl::GenericList list(value.type()->containedType(0));
  for (const jit::Value* element : value.node()->inputs()) {
    std::optional<c10::IValue> literal = literalOf(*element);
    if (!literal) return std::nullopt;
    list.push_back(std::move(*literal));
  }
  return list;
}

/// Leaves the node to TorchScript's interpreter, as a graph of its own that is built on first use.
BoxedCall interpretAlone(jit::Node& node) {
  struct Lazy {
    std::once_flag once;
    jit::Code code;
  };
  return [&node, lazy = std::make_shared<Lazy>()](Stack& stack) {
    std::call_once(lazy->once, [&] {
      const auto graph = std::make_shared<jit::Graph>();
      jit::Node* copy = graph->appendNode(graph->createClone(
          &node, [&](jit::Value* input) { return graph->addInput()->setType(input->type()); }));
      for (jit::Value* output : copy->outputs()) graph->registerOutput(output);
      lazy->code = jit::Code(graph, node.kind().toUnqualString());
    });
    const auto first = stack.end() - static_cast<std::ptrdiff_t>(node.inputs().size());
    Stack own(std::make_move_iterator(first), std::make_move_iterator(stack.end()));
    stack.erase(first, stack.end());
    jit::InterpreterState(lazy->code).run(own);
    std::move(own.begin(), own.end(), std::back_inserter(stack));
  };
}

BoxedCall makeTuple(const c10::TupleTypePtr& type) {
  return [type](Stack& stack) {
    const auto first = stack.end() - static_cast<std::ptrdiff_t>(type->elements().size());
    Stack elements(std::make_move_iterator(first), std::make_move_iterator(stack.end()));
    stack.erase(first, stack.end());
    // Given no type, a tuple would infer one from its tensors on its way to Python, which is slow.
    stack.emplace_back(c10::ivalue::Tuple::createNamed(std::move(elements), type));
  };
}

/// (message) or (message, name of the Python class)
BoxedCall raiseException(size_t arity) {
  return [arity](Stack& stack) {
    const auto type = arity > 1 ? jit::pop(stack).toOptional<std::string>() : std::nullopt;
    const std::string message = stack.back().toStringRef();
    throw jit::JITException(message, type, message);
  };
}

/// The calls for nodes that TorchScript's interpreter has instructions for, in place of operators.
std::optional<Instruction> builtinCallOf(jit::Node& node) {
  switch (node.kind()) {
    case jit::prim::ListConstruct:
      return {{.role = Role::Plain,
               .call = makeList(node.output()->type()->containedType(0), node.inputs().size())}};
    case jit::prim::ListUnpack:
      return {{.role = Role::Plain, .call = unpackList(node.outputs().size())}};
    case jit::prim::TupleConstruct:
      return {{.role = Role::Plain,
               .call = makeTuple(node.output()->type()->expect<c10::TupleType>())}};
    case jit::prim::Constant:
      return {{.call = [value = jit::toIValue(node.output()).value_or(c10::IValue())](
                           Stack& stack) { stack.push_back(value); }}};
    case jit::prim::GetAttr: {
      const auto type = node.input()->type()->cast<c10::ClassType>();
      if (!type) return std::nullopt;
      return {{.call = [slot = type->getAttributeSlot(node.s(jit::attr::name))](Stack& stack) {
        stack.back() = c10::IValue(stack.back().toObjectRef().getSlot(slot));
      }}};
    }
    case jit::prim::Enter: return {{.writes = kAllResources, .call = enterContext}};
    case jit::prim::Exit: return {{.writes = kAllResources, .call = exitContext}};
    case jit::prim::RaiseException:
      return {{.writes = kProgramOrder, .call = raiseException(node.inputs().size())}};
    case jit::aten::warn: return {{.writes = kProgramOrder, .call = interpretAlone(node)}};
    default: return std::nullopt;
  }
}

bool isTensorQuery(const jit::Node& node) {
  return !node.inputs().empty() && node.input(0)->type()->kind() == TypeKind::TensorType &&
         isNamed(node, {"size", "shape", "dim", "numel", "stride", "len", "is_contiguous",
                        "is_floating_point", "is_complex", "dtype", "device", "layout", "is_cuda",
                        "is_cpu", "is_sparse", "is_nested", "is_quantized", "element_size"});
}

/// Whether an operator that has tensors among its operands only passes them around.
bool onlyHandlesTensors(const jit::Node& node) {
  if (isNamed(node, {"__is__", "__isnot__"})) {
    return anyOf(node.inputs(), [](const jit::Value* input) { return input->mustBeNone(); });
  }
  return isNamed(node, {"unchecked_cast", "_unwrap_optional", "TupleUnpack", "TupleIndex"}) ||
         (!node.inputs().empty() && node.input(0)->type()->kind() == TypeKind::ListType &&
          isNamed(node, {"__getitem__", "_set_item", "append", "extend", "insert", "pop", "reverse",
                         "len", "slice", "add", "add_", "list"}));
}

bool isExpandedAlongRows(const at::Tensor& tensor) {
  return tensor.layout() == c10::kStrided && !tensor.is_nested() && tensor.dim() > 0 &&
         tensor.stride(-1) == 0;
}

/// Copies a mask that is expanded along the keys, which none of PyTorch's fused attentions takes.
BoxedCall withMaskSpelledOut(BoxedCall attention, size_t arity) {
  return [attention = std::move(attention), arity](Stack& stack) {
    c10::IValue& mask = jit::peek(stack, 3, arity);
    if (mask.isTensor() && isExpandedAlongRows(mask.toTensor()))
      mask = mask.toTensor().contiguous();
    attention(stack);
  };
}

Instruction operatorCallOf(jit::Node& node) {
  const jit::Operator* op = node.maybeOperator();
  if (op == nullptr || !op->hasOperation() || node.kind() == jit::aten::wait) {
    return {.writes = kAllResources, .call = interpretAlone(node)};
  }
  const c10::FunctionSchema& schema = op->schema();
  Instruction instruction;
  instruction.call = [operation = op->getOperation(&node), isVariadic = schema.is_vararg(),
                      arity = static_cast<int64_t>(node.inputs().size())](Stack& stack) mutable {
    if (isVariadic) stack.emplace_back(arity);
    operation(stack);
  };
  if (isNamed(node, {"scaled_dot_product_attention"}))
    instruction.call = withMaskSpelledOut(std::move(instruction.call), node.inputs().size());

  const bool hasTensors =
      anyType(node, [](const c10::Type& type) { return holdsKind(type, TypeKind::TensorType); });
  if (node.hasSideEffects()) {
    instruction.writes = kAllResources;
  } else if (isTensorQuery(node)) {
    instruction.role = Role::Query;
    instruction.reads = kTensorMemory;  // an operator in place may change sizes
  } else if (hasTensors && !onlyHandlesTensors(node)) {
    classifyOperator(instruction, schema);
    if (schema.is_mutable() && !op->isC10Op()) instruction.writes |= kListContents;
  } else {
    const bool builtin = node.kind().is_aten() || node.kind().is_prim();
    const bool pure = builtin && !node.inputs().empty() && !node.isNondeterministic();
    instruction.role = pure ? Role::Plain : Role::Opaque;
    instruction.writes = pure ? 0 : kProgramOrder;
    if (schema.is_mutable()) instruction.writes |= kListContents;
  }
  return instruction;
}

}  // namespace

std::optional<c10::IValue> literalOf(const jit::Value& value) {
  const c10::Symbol kind = value.node()->kind();
  if (kind == jit::prim::Uninitialized) return c10::IValue();
  if (kind != jit::prim::Constant && kind != jit::prim::ListConstruct) return std::nullopt;
  if (!isPlainType(*value.type())) return std::nullopt;
  const bool hasTensors = holdsKind(*value.type(), TypeKind::TensorType);
  if (kind == jit::prim::ListConstruct) return hasTensors ? std::nullopt : literalListOf(value);

  std::optional<c10::IValue> constant = jit::toIValue(&value);
  if (!constant || !hasTensors || constant->isNone()) return constant;
  const bool isNumber = constant->isTensor() && constant->unsafeToTensorImpl()->is_wrapped_number();
  return isNumber ? constant : std::nullopt;
}

bool isPlainType(const c10::Type& type) {
  switch (type.kind()) {
    case TypeKind::TensorType:
    case TypeKind::NumberType:
    case TypeKind::IntType:
    case TypeKind::FloatType:
    case TypeKind::BoolType:
    case TypeKind::StringType:
    case TypeKind::NoneType:
    case TypeKind::DeviceObjType: return true;
    case TypeKind::ListType:
    case TypeKind::TupleType:
    case TypeKind::OptionalType:
    case TypeKind::UnionType:
      return allOf(type.containedTypes(),
                   [](const c10::TypePtr& contained) { return isPlainType(*contained); });
    default: return false;
  }
}

Instruction callOf(jit::Node& node) {
  std::optional<Instruction> builtin = builtinCallOf(node);
  Instruction instruction = builtin ? std::move(*builtin) : operatorCallOf(node);
  instruction.name = node.kind().toQualString();
  for (const jit::Value* input : node.inputs()) {
    if (holdsKind(*input->type(), TypeKind::ListType) && !literalOf(*input)) {
      instruction.reads |= kListContents;
    }
  }
  if (anyType(node, [](const c10::Type& type) { return !isPlainType(type); })) {
    instruction.role = Role::Opaque;
    if (node.kind() != jit::prim::GetAttr) instruction.reads |= kListContents;  // or a dict's
  }
  return instruction;
}

}  // namespace braze::frontend
