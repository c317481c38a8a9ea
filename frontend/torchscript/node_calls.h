#pragma once

#include <optional>

#include "frontend/graph/routine.h"

namespace torch::jit {
struct Node;
struct Value;
}  // namespace torch::jit

namespace braze::frontend {

/// The value, if it is a constant that an instruction may hold as a literal.
[[nodiscard]] std::optional<c10::IValue> literalOf(const torch::jit::Value& value);

/// Whether a group can key on a value of this type: tensors, numbers and containers of them.
[[nodiscard]] bool isPlainType(const c10::Type& type);

/// The call, role and effects of a node that has no blocks, without its operands. The call may
/// refer to the node.
[[nodiscard]] Instruction callOf(torch::jit::Node& node);

}  // namespace braze::frontend
