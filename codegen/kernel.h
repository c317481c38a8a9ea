// The loop IR: what a kernel does, in order, with its indices still as integer expressions.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "codegen/value_graph.h"
#include "csrc/ir/expr_bounds.h"

namespace braze {

/// An expression: an index, a predicate, or text in which `{0}`, `{1}`, ... stand for arguments.
struct Code {
  Code(std::string pattern, std::vector<Code> arguments = {})
      : content(std::move(pattern)), arguments(std::move(arguments)) {}
  Code(Expr index) : content(std::move(index)) {}
  Code(Predicate predicate) : content(std::move(predicate)) {}

  std::variant<std::string, Expr, Predicate> content;
  std::vector<Code> arguments;
};

struct Statement;
using Block = std::vector<Statement>;

struct Declare {
  std::string type;
  std::string name;
  std::vector<int64_t> extents;  ///< of an array in registers
  std::optional<Code> value;
};

struct Assign {
  Code target;
  Code value;
};

struct Call {
  Code call;
};

struct For {
  int loop;
  Block body;
  bool backward = false;
};

struct If {
  Predicate predicate;
  Block then;
  Block otherwise;
  bool byWarps = false;  ///< `otherwise` serves any thread, so a warp need not run both
};

enum class Barrier : uint8_t { Block, ClusterArrive, Grid };

/// What a statement does to a buffer in shared memory.
struct SharedUse {
  enum class Kind : uint8_t {
    None,
    Read,
    Write,
    WriteAhead,       ///< to a part that no thread reads before the next iteration
    Exchange,         ///< writes it, waits for the block, and reads it
    ClusterExchange,  ///< likewise in the cluster, after waiting for a ClusterArrive
  };

  Kind kind = Kind::None;
  int buffer = -1;
};

struct Statement {
  std::variant<Declare, Assign, Call, For, If, Barrier> what;
  SharedUse shared;
  bool together = false;  ///< it passes values between the lanes of a warp
};

struct Kernel {
  Block body;
  std::vector<Buffer> buffers;
  std::vector<TensorMap> tensorMaps;
  int64_t workspaceBytesPerBlock = 0;
  bool cooperative = false;
  bool reversesBlocks = false;
  bool hasRing = false;  ///< see Stash; its loop must run forward
  bool random = false;
  bool disguises = false;  ///< takes a parameter `sameOrder`; see Pack::disguise
};

/// Visits each index in `statement`, with the loops of the statement that are around it.
void forEachIndex(const Statement& statement,
                  const std::function<void(const Expr&, LoopSet)>& visit, LoopSet around = 0);

/// `body` inside `loops`, the outermost first.
[[nodiscard]] Block inLoops(const std::vector<int>& loops, Block body);

/// Likewise, and under `predicate`, each of whose guards is tested as far out as it can be.
[[nodiscard]] Block inLoops(const std::vector<int>& loops, const Predicate& predicate, Block body);

}  // namespace braze
