#include "frontend/graph/routine.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include <array>
#include <string_view>

#include "csrc/base/containers.h"
#include "frontend/aten/translator.h"
#include "frontend/call/call_log.h"
#include "frontend/graph/interpret.h"
#include "frontend/graph/observer.h"
#include "runtime/stats.h"

namespace braze::frontend {
namespace {

bool isView(const c10::FunctionSchema& schema) {
  // These may return their argument, but are called for the copy that they otherwise make.
  static constexpr std::array<std::string_view, 4> kConversions = {
      "aten::to", "aten::contiguous", "aten::_autocast_to_reduced_precision",
      "aten::_autocast_to_full_precision"};
  if (schema.name() == "aten::_unsafe_view") return true;
  return !schema.arguments().empty() && schema.arguments()[0].alias_info() != nullptr &&
         !schema.is_mutable() && !contains(kConversions, schema.name());
}

/// Whether an operator that Braze does not translate may draw random numbers.
bool mayDraw(const c10::FunctionSchema& schema) {
  return !schema.name().starts_with("aten::") || hasTag(schema, at::Tag::nondeterministic_seeded);
}

void logUnfused(const Instruction& instruction, CallLog& log) {
  std::string reason =
      instruction.role == Role::Opaque ? instruction.whyDeclined : log.fallbackReason;
  if (reason.empty()) reason = "Braze has no translation of this operator";
  log.unfused.push_back({instruction.name, std::move(reason)});
}

struct EagerMachine {
  using Value = c10::IValue;

  void enter(const Instruction& instruction, int /*depth*/) const {
    if (observer != nullptr) observer->enter(instruction);
  }
  static Value literal(const c10::IValue& value) { return value; }
  static const c10::IValue& inspect(const Value& value) { return value; }
  void call(const Instruction& instruction, Stack& stack) const {
    if (instruction.movesData) {
      increment(Counter::Unfused);
      if (log != nullptr) logUnfused(instruction, *log);
    }
    if (observer != nullptr && !instruction.group) return observer->call(instruction, stack);
    instruction.call(stack);
  }

  CallLog* log = CallLog::active();
  Observer* observer = Observer::active();
};

}  // namespace

void classifyOperator(Instruction& instruction, const c10::FunctionSchema& schema) {
  instruction.name = schema.name();
  instruction.schema = &schema;
  instruction.reads |= kTensorMemory;
  instruction.movesData = !isView(schema) && !schema.name().starts_with("braze::");
  // Batch norm updates its running statistics without saying so in its schema.
  const bool isPure = schema.name().ends_with("_no_training") ||
                      schema.name().ends_with("_functional") ||
                      schema.name().ends_with("_backward");
  const bool writes =
      schema.is_mutable() || (schema.argumentIndexWithName("running_mean") && !isPure);
  if (writes) instruction.writes |= kTensorMemory;
  if (aten::isTranslated(schema)) {
    instruction.role = isView(schema) ? Role::View : Role::Compute;
    if (aten::isRandom(schema)) instruction.writes |= kGenerator;
  } else {
    instruction.role = Role::Opaque;
    instruction.writes |= kProgramOrder;
    if (mayDraw(schema)) instruction.writes |= kGenerator;
  }
}

const c10::FunctionSchema& schemaOf(const char* name, const char* overload) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, overload).schema();
}

bool hasTag(const c10::FunctionSchema& schema, at::Tag tag) {
  const auto handle = c10::Dispatcher::singleton().findSchema(schema.operator_name());
  return handle && handle->hasTag(tag);
}

bool mentionsTensors(const c10::Argument& argument) {
  return argument.type()->str().find("Tensor") != std::string::npos;
}

BoxedCall makeList(c10::TypePtr elementType, size_t length) {
  return [elementType = std::move(elementType), length](Stack& stack) {
    c10::impl::GenericList list(elementType);
    list.reserve(length);
    for (size_t i = stack.size() - length; i < stack.size(); ++i) {
      list.push_back(std::move(stack[i]));
    }
    stack.resize(stack.size() - length);
    stack.emplace_back(std::move(list));
  };
}

BoxedCall unpackList(size_t length) {
  return [length](Stack& stack) {
    const c10::IValue list = std::move(stack.back());
    stack.pop_back();
    TORCH_CHECK(list.toListRef().size() == length, "Expected ", length,
                " elements in a list but found ", list.toListRef().size());
    append(stack, list.toListRef());
  };
}

bool writesTensors(const Routine& routine) {
  return anyOf(routine.instructions, [](const Instruction& instruction) {
    return (instruction.writes & kTensorMemory) != 0;
  });
}

void markLastUses(Routine& routine) {
  std::vector<bool> usedLater(routine.registers);
  const auto mark = [&](std::vector<Operand>& operands) {
    for (size_t i = operands.size(); i-- > 0;) {
      if (operands[i].isLiteral()) continue;
      operands[i].lastUse = !usedLater[operands[i].source];
      usedLater[operands[i].source] = true;
    }
  };
  mark(routine.results);
  for (size_t i = routine.instructions.size(); i-- > 0;) {
    for (Register& output : routine.instructions[i].outputs) {
      if (output != kNoRegister && !usedLater[output]) output = kNoRegister;
    }
    mark(routine.instructions[i].inputs);
  }
}

void run(const Routine& routine, Stack& stack) {
  EagerMachine machine;
  Interpreter(machine, stack).run(routine);
}

}  // namespace braze::frontend
