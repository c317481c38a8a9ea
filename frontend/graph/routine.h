// The form in which every front end hands over its graphs: a list of boxed calls on registers.
#pragma once

#include <ATen/core/enum_tag.h>
#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace braze::frontend {

using Stack = std::vector<c10::IValue>;
/// Replaces its arguments, at the top of the stack, with its results.
using BoxedCall = std::function<void(Stack&)>;

using Register = int;
inline constexpr Register kNoRegister = -1;

/// A register, or else a literal. The only tensors among literals are numbers on the host.
struct Operand {
  Register source = kNoRegister;
  c10::IValue literal;
  bool lastUse = false;

  [[nodiscard]] bool isLiteral() const { return source == kNoRegister; }
};

/// What an instruction is to a group, in rising order of how much it has to gain from being in one.
enum class Role : uint8_t {
  Opaque,   ///< only PyTorch can run it
  Plain,    ///< works on numbers and containers, and never looks at a tensor
  Query,    ///< reads a tensor's sizes, dtype or device
  View,     ///< an ATen operator that as a rule moves no data
  Compute,  ///< any other ATen operator that Braze translates
};

/// The state that instructions reach other than through their operands, as bits.
using Resources = uint8_t;
inline constexpr Resources kTensorMemory = 1;
inline constexpr Resources kListContents = 2;
/// Written by all that may raise or that PyTorch runs, which so stay in their order.
inline constexpr Resources kProgramOrder = 4;
/// Grad mode, attributes and the like. Every instruction reads it.
inline constexpr Resources kEnvironment = 8;
/// Written by all that may draw random numbers, so that each draws the same ones in any grouping.
inline constexpr Resources kGenerator = 16;
inline constexpr Resources kAllResources = 31;

class Group;
struct Routine;

struct Instruction {
  enum class Kind : uint8_t {
    Call,
    /// (condition, arguments of either block) -> its results
    If,
    /// (trip count, condition, carried, captured) -> carried. The one block maps
    /// (iteration, carried, captured) to (condition, carried).
    Loop,
  };

  Kind kind = Kind::Call;
  Role role = Role::Opaque;
  Resources reads = 0;
  Resources writes = 0;
  std::string name;
  const c10::FunctionSchema* schema = nullptr;  ///< if it is an operator on tensors
  std::string whyDeclined;                      ///< if a group made it opaque
  bool movesData = false;                       ///< and so counts as unfused when PyTorch runs it
  bool isPinned = false;  ///< another routine computes it too, and must get the same bits
  BoxedCall call;
  std::shared_ptr<Group> group;  ///< if `call` runs one
  std::vector<Routine> blocks;
  std::vector<Operand> inputs;
  std::vector<Register> outputs;  ///< kNoRegister where nothing uses one
};

/// Each register is assigned once. The first ones hold the arguments.
struct Routine {
  int parameters = 0;
  int registers = 0;
  std::vector<Instruction> instructions;
  std::vector<Operand> results;
};

/// Sets the role and effects of a call of an ATen operator from its schema, which must outlive it.
void classifyOperator(Instruction& instruction, const c10::FunctionSchema& schema);

/// Of an operator that the dispatcher has.
[[nodiscard]] const c10::FunctionSchema& schemaOf(const char* name, const char* overload);
/// False for an operator that the dispatcher lacks.
[[nodiscard]] bool hasTag(const c10::FunctionSchema& schema, at::Tag tag);
/// Whether its type is a tensor, or holds any.
[[nodiscard]] bool mentionsTensors(const c10::Argument& argument);

/// Calls that build and take apart containers.
[[nodiscard]] BoxedCall makeList(c10::TypePtr elementType, size_t length);
[[nodiscard]] BoxedCall unpackList(size_t length);

/// Whether an instruction works in place.
[[nodiscard]] bool writesTensors(const Routine& routine);

/// Marks where each value dies, so that running the routine frees it there.
void markLastUses(Routine& routine);

/// Runs the routine on the arguments at the top of `stack`, and leaves its results in their place.
void run(const Routine& routine, Stack& stack);

}  // namespace braze::frontend
