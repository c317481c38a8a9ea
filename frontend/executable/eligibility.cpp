#include "frontend/executable/eligibility.h"

#include <ATen/core/function_schema.h>

#include <array>
#include <string_view>

#include "csrc/base/containers.h"
#include "frontend/executable/executable.h"
#include "frontend/group/tracer.h"

namespace braze::frontend {
namespace {

/// Parts of the names of operators whose libraries keep plans or state in device memory, which they
/// may free, and of those that change or show more of a tensor than its elements.
constexpr std::array<std::string_view, 14> kUnrepeatable = {
    "fft",  "stft",     "linalg_",       "rnn",           "lstm",       "aten::gru",    "ctc_loss",
    "cslt", "_sparse_", "requires_grad", "backward_hook", "pin_memory", "share_memory", "rename"};

bool isIndexing(const c10::FunctionSchema& schema) {
  return schema.name().starts_with("aten::") && schema.argumentIndexWithName("indices") &&
         schema.name().find("index") != std::string::npos;
}

bool isRepeatableOperator(const c10::FunctionSchema& schema) {
  const std::string& name = schema.name();
  const bool givesTensors = anyOf(schema.returns(), mentionsTensors);
  const bool isForItsEffect =
      name.starts_with("aten::_assert") || name.starts_with("aten::_foreach");
  if (!name.starts_with("aten::") || !(givesTensors || isForItsEffect)) return false;
  if (anyOf(kUnrepeatable,
            [&](std::string_view part) { return name.find(part) != std::string::npos; }))
    return false;
  // An `out` tensor may be resized.
  if (anyOf(schema.arguments(), std::mem_fn(&c10::Argument::is_out))) return false;
  return !hasTag(schema, at::Tag::inplace_view) &&
         !hasTag(schema, at::Tag::data_dependent_output) &&
         (isIndexing(schema) || !hasTag(schema, at::Tag::dynamic_output_shape));
}

}  // namespace

bool isRepeatable(const Instruction& call) {
  if ((call.writes & kEnvironment) != 0 || call.whyDeclined == kOnHost) return false;
  if (call.schema == nullptr) return call.role != Role::Opaque;
  return isRepeatableOperator(*call.schema);
}

bool isRepeatableOn(const Instruction& call, c10::ArrayRef<c10::IValue> operands) {
  if (call.schema == nullptr) return true;
  const c10::FunctionSchema& schema = *call.schema;
  const auto operand = [&](const char* name) {
    const std::optional<int> position = schema.argumentIndexWithName(name);
    return position ? operands[*position] : c10::IValue();
  };
  const auto isMask = [](const at::Tensor& index) { return index.element_size() == 1; };
  if (isIndexing(schema) && anyOf(tensorsIn({operand("indices")}), isMask)) return false;
  if (!hasTag(schema, at::Tag::nondeterministic_seeded)) return true;
  // PyTorch's generator serves only PyTorch's own CUDA graphs.
  const c10::IValue dropout = operand("dropout_p");
  const c10::IValue trains = operand("train");
  return (dropout.isDouble() && dropout.toDouble() == 0) || (trains.isBool() && !trains.toBool());
}

bool mayBeRecorded(const Instruction& instruction) {
  if (instruction.group) return true;
  if ((instruction.writes & kListContents) != 0) return false;
  if (instruction.kind == Instruction::Kind::Call) return isRepeatable(instruction);
  return allOf(instruction.blocks, [](const Routine& block) {
    return allOf(block.instructions, [](const Instruction& inner) {
      return inner.name == "prim::RaiseException" || mayBeRecorded(inner);
    });
  });
}

}  // namespace braze::frontend
