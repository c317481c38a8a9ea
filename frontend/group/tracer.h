// Runs a group's Routine on stand-ins for its tensors, and so translates it for one signature.
#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "csrc/passes/gradient.h"
#include "frontend/call/scalar_source.h"
#include "frontend/group/results.h"

namespace braze::frontend {

/// A set of a group's arguments. The last bit stands for all that have none of their own.
using ArgumentSet = uint64_t;

constexpr ArgumentSet onlyArgument(int position) {
  return ArgumentSet{1} << (position < 63 ? position : 63);
}

struct Trace {
  c10::Device device = c10::kCPU;
  TrainingForward forward;
  std::vector<int> inputs;         ///< the signature's leaf for each input of the Fusion
  std::vector<int> writtenUnseen;  ///< see aten::Translation
  std::vector<ScalarSource> scalars;
  ResultRecipe recipe;
  std::vector<std::string> operators;
};

struct Refusal {
  std::string reason;
  /// Those that PyTorch is to run. There are none if no part of the group can be fused.
  std::vector<int> instructions;
  bool isChoice = false;  ///< PyTorch is better at them: products, or work on the host
};

/// The reason for operators that take nothing but numbers and 0-dim CPU tensors.
inline constexpr const char* kOnHost = "it computes on the host";

/// Adds to `pinned` the ints and floats among `arguments` whose values the outcome depends on.
[[nodiscard]] std::variant<Trace, Refusal> trace(const Routine& routine,
                                                 std::span<const c10::IValue> arguments,
                                                 ArgumentSet& pinned);

}  // namespace braze::frontend
