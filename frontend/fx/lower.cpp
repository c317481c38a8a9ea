#include "frontend/fx/lower.h"

#include <ATen/ScalarOps.h>
#include <ATen/core/jit_type.h>
#include <torch/csrc/jit/runtime/operator.h>

#include <array>
#include <bit>
#include <string_view>
#include <utility>

#include "csrc/base/containers.h"
#include "csrc/ir/node.h"
#include "frontend/fx/integer_arithmetic.h"
#include "frontend/group/form_groups.h"

namespace braze::frontend {
namespace {

using c10::TypeKind;

c10::ArrayRef<c10::IValue> fieldsOf(const c10::IValue& tuple) {
  return tuple.toTupleRef().elements().asArrayRef();
}

c10::TypePtr withoutOptional(const c10::TypePtr& type) {
  return type->kind() == TypeKind::OptionalType ? type->containedType(0) : type;
}

/// FX passes Python numbers for tensors, which the dispatcher wants wrapped.
BoxedCall callWithNumbersWrapped(const torch::jit::Operator& op) {
  std::vector<size_t> tensorDepths;
  const std::vector<c10::Argument>& arguments = op.schema().arguments();
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].type()->kind() == TypeKind::TensorType) {
      tensorDepths.push_back(arguments.size() - i);
    }
  }
  return [operation = op.getOperation(), tensorDepths](Stack& stack) mutable {
    for (const size_t depth : tensorDepths) {
      c10::IValue& value = stack[stack.size() - depth];
      if (value.isNone()) value = at::Tensor();
      if (!value.isTensor()) value = at::native::wrapped_scalar_tensor(value.toScalar());
    }
    operation(stack);
  };
}

void classify(Instruction& instruction, const c10::FunctionSchema& schema) {
  static constexpr std::array<std::string_view, 3> kQueries = {"aten::sym_size", "aten::sym_stride",
                                                               "aten::sym_numel"};
  if (contains(kQueries, schema.name())) {
    instruction.role = Role::Query;
  } else if (anyOf(schema.arguments(), mentionsTensors) ||
             anyOf(schema.returns(), mentionsTensors)) {
    classifyOperator(instruction, schema);
  } else if (schema.returns().empty() || !schema.name().starts_with("aten::")) {
    instruction.writes = kAllResources;  // an assertion, or called for its effect
  } else {
    instruction.role = Role::Plain;
  }
}

/// Of (dtype, device, sizes, strides, offset).
at::Tensor exampleTensor(c10::ArrayRef<c10::IValue> fields) {
  const auto integers = [](const c10::IValue& tuple) {
    return mapped(fieldsOf(tuple), [](const c10::IValue& each) { return each.toInt(); });
  };
  alignas(kMaxAlignment) static std::byte anywhere;
  const c10::Device device = fields.at(1).toDevice();
  c10::Storage storage(c10::Storage::use_byte_size_t(), 0, c10::DataPtr(&anywhere, device));
  at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(
      std::move(storage), c10::DispatchKeySet(c10::computeDispatchKey({}, {}, device)),
      c10::scalarTypeToTypeMeta(fields.at(0).toScalarType()));
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(integers(fields.at(2)),
                                                      integers(fields.at(3)), fields.at(4).toInt());
  return tensor;
}

class FxLowering {
 public:
  LoweredFx lower(const c10::IValue& graph) && {
    const auto fields = fieldsOf(graph);
    callPython_ = std::bit_cast<PythonCaller>(fields.at(4).toInt());
    routine_.parameters = static_cast<int>(fields.at(0).toInt());
    for (int i = 0; i < routine_.parameters; ++i) values_.push_back(routine_.registers++);
    for (const c10::IValue& step : fieldsOf(fields.at(1))) addStep(fieldsOf(step));
    for (const c10::IValue& result : fieldsOf(fields.at(2))) {
      routine_.results.push_back(operandOf(result, c10::AnyType::get()));
    }
    std::vector<c10::IValue> examples(routine_.registers);
    for (const c10::IValue& encoded : fieldsOf(fields.at(3))) {
      const auto example = fieldsOf(encoded);
      examples[values_.at(example.at(0).toInt())] =
          example.size() == 2 ? example[1] : exampleTensor(example.slice(1));
    }
    return {std::move(routine_), std::move(examples)};
  }

 private:
  void addStep(c10::ArrayRef<c10::IValue> step) {
    const std::string& kind = step.at(0).toStringRef();
    const auto operands = fieldsOf(step.at(1));
    const int64_t results = step.at(2).toInt();
    Instruction instruction{.name = kind};
    if (kind == "operator") {
      instruction = operatorCall(step.slice(3), operands, results);
    } else if (kind == "constant") {
      instruction.call = [tensor = fieldsOf(operands.at(0)).at(1)](Stack& stack) {
        stack.push_back(tensor);
      };
    } else {
      instruction = kind == "unpack" ? Instruction{.role = Role::Plain, .call = unpackList(results)}
                                     : pythonCall(kind, step.slice(3), operands.size());
      for (const c10::IValue& operand : operands)
        instruction.inputs.push_back(operandOf(operand, c10::AnyType::get()));
    }
    for (int64_t i = 0; i < results; ++i) {
      instruction.outputs.push_back(routine_.registers);
      values_.push_back(routine_.registers++);
    }
    routine_.instructions.push_back(std::move(instruction));
  }

  Instruction operatorCall(c10::ArrayRef<c10::IValue> details, c10::ArrayRef<c10::IValue> operands,
                           int64_t results) {
    Instruction instruction{.name = details.at(0).toStringRef(),
                            .isPinned = details.at(2).toBool()};
    const auto op = torch::jit::findOperatorFor({instruction.name, details.at(1).toStringRef()});
    TORCH_CHECK(op && op->hasOperation(), "unknown operator ", instruction.name);
    const c10::FunctionSchema& schema = op->schema();
    TORCH_CHECK(operands.size() == schema.arguments().size() && results == count(schema.returns()),
                "wrong number of operands or results for ", schema);
    instruction.call = callWithNumbersWrapped(*op);
    classify(instruction, schema);
    if (details.at(3).toBool()) makeOpaque(instruction, "it writes a small part of a large tensor");
    for (size_t i = 0; i < operands.size(); ++i) {
      const c10::Argument& argument = schema.arguments()[i];
      instruction.inputs.push_back(fieldsOf(operands[i]).at(0).toStringRef() == "default"
                                       ? Operand{kNoRegister, argument.default_value().value()}
                                       : operandOf(operands[i], argument.type()));
    }
    return instruction;
  }

  [[nodiscard]] Instruction pythonCall(const std::string& kind, c10::ArrayRef<c10::IValue> details,
                                       size_t arity) const {
    Instruction instruction{.name = details.at(0).toStringRef()};
    instruction.call = [call = callPython_, function = std::bit_cast<void*>(details.at(1).toInt()),
                        arity](Stack& stack) { call(function, stack, arity); };
    if (kind == "number") {
      instruction.role = Role::Plain;
      if (arity == 2)
        instruction.call = integerArithmetic(instruction.name, std::move(instruction.call));
    } else if (kind == "context") {
      instruction.writes = kAllResources;
    } else {
      instruction.writes = kTensorMemory | kProgramOrder | kGenerator;
      instruction.movesData = true;
      instruction.whyDeclined = "only Python can run it";
    }
    return instruction;
  }

  Operand operandOf(const c10::IValue& encoded, const c10::TypePtr& declared) {
    const std::string& kind = fieldsOf(encoded).at(0).toStringRef();
    const c10::IValue& content = fieldsOf(encoded).at(1);
    const c10::TypePtr type = withoutOptional(declared);
    if (kind == "value") return {values_.at(content.toInt())};
    if (kind == "list")
      return listOf(fieldsOf(content),
                    type->kind() == TypeKind::AnyType ? type : type->containedType(0));
    if (content.isInt() && type->kind() == TypeKind::FloatType) {
      return {kNoRegister, static_cast<double>(content.toInt())};
    }
    return {kNoRegister, content};
  }

  Operand listOf(c10::ArrayRef<c10::IValue> encoded, const c10::TypePtr& elementType) {
    Instruction construct{
        .role = Role::Plain, .name = "list", .call = makeList(elementType, encoded.size())};
    for (const c10::IValue& element : encoded) {
      construct.inputs.push_back(operandOf(element, elementType));
    }
    if (allOf(construct.inputs, [](const Operand& input) { return input.isLiteral(); })) {
      Stack stack = mapped(construct.inputs, [](const Operand& input) { return input.literal; });
      construct.call(stack);
      return {kNoRegister, stack.back()};
    }
    construct.outputs.push_back(routine_.registers++);
    routine_.instructions.push_back(std::move(construct));
    return {routine_.registers - 1};
  }

  PythonCaller callPython_ = nullptr;
  Routine routine_;
  std::vector<Register> values_;
};

}  // namespace

LoweredFx lowerFx(const c10::IValue& graph) { return FxLowering().lower(graph); }

}  // namespace braze::frontend
