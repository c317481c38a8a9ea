#pragma once

#include "frontend/graph/routine.h"

namespace braze::frontend {

/// Whether the signature alone decides what a call does on the host, so that a replay may skip
/// that. The call is not of a group, a branch or a loop.
[[nodiscard]] bool isRepeatable(const Instruction& call);

/// Likewise, by the call's `operands`.
[[nodiscard]] bool isRepeatableOn(const Instruction& call, c10::ArrayRef<c10::IValue> operands);

/// Whether it may be part of an Executable. What its groups hand to PyTorch shows only in a call.
[[nodiscard]] bool mayBeRecorded(const Instruction& instruction);

}  // namespace braze::frontend
