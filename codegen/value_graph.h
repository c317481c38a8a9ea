#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "codegen/tile_product.h"
#include "csrc/analysis/indexer.h"
#include "csrc/ir/expr_bounds.h"
#include "csrc/ir/node.h"

namespace braze {

using ValueId = int;

/// A set of the reductions and writes of one kernel, by `Value::sink`.
inline constexpr int kMaxSinks = 512;
using SinkSet = std::bitset<kMaxSinks>;

struct Buffer {
  enum class Space : uint8_t { Input, Output, Shared };

  Space space;
  int index;  ///< among the inputs or outputs
  std::string name;
  std::string type;
  int elementBytes;
  int alignment = kMaxAlignment;
  int64_t elements = 0;  ///< in shared memory
  bool written = false;
  bool isDense = false;  ///< an input with no gaps between its elements
};

/// One number, as a function of loop variables.
struct Value {
  enum class Kind : uint8_t {
    Literal,    ///< `literal`
    Scalar,     ///< scalar argument number `which`
    Position,   ///< `index`, as an int64
    Random,     ///< element `index` of stream `which`
    Apply,      ///< `op` on the operands
    Select,     ///< the first operand if `predicate` holds, else the second
    Check,      ///< the operand as an index; it must be below `index` where `predicate` holds
    Same,       ///< the operand, computed once `after` is
    Hold,       ///< the operand, kept in registers
    Read,       ///< buffer `which` at `index` if `predicate` holds, else 0
    Pick,       ///< the iteration of `bound` numbered `index`, of the Read that is its operand
    Write,      ///< stores the operand there, for all iterations of `bound`
    Reduce,     ///< joins the operands over `bound` where `predicate` holds; Sum multiplies two
    Component,  ///< result `which` of the Reduce that is its operand
    Scan,       ///< the running form of Reduce; it still varies with `bound`
    Product,    ///< an element of `products[which]`
  };

  /// When a write to a circular buffer runs.
  enum class Fill : uint8_t {
    Now,
    Ahead,       ///< for a later iteration of the serial loop
    BeforeLoop,  ///< each time that loop is about to start
  };

  Kind kind;
  /// A value of a narrow float type is held as a float32 that the type can represent.
  DataType dtype;
  std::vector<ValueId> operands;
  std::vector<ValueId> after;  ///< the checks that `index` reads, and the writes that a read needs
  int which = 0;
  ElementOp op = ElementOp::Cast;
  Combiner combiner = Combiner::Sum;
  bool approximate = false;
  bool sharesDivisor = false;  ///< a Div whose divisor is broadcast
  bool mayFillHoles = false;   ///< a Read whose users do not need 0 where `predicate` fails
  Fill fill = Fill::Now;
  op::Constant literal;
  Expr index;
  Predicate predicate;
  std::vector<int> bound;  ///< loops, outermost first
  /// Of its tensor, for a Read that takes all lanes of `bound` that lie in it; see loosen_read.h.
  std::optional<Expr> span;

  // These follow from the above.
  LoopSet loops = 0;  ///< that it varies with
  int sink = -1;      ///< its number among the reductions and writes
  SinkSet upstream;   ///< the sinks that it needs

  bool operator==(const Value&) const = default;
};

/// What one kernel computes, with each value once, and no order or place yet.
class ValueGraph {
 public:
  /// The id of `value`, or of its equal if there is one.
  ValueId add(Value value);
  ValueId apply(ElementOp op, std::vector<ValueId> operands, DataType dtype, bool approximate);
  /// In the type of the last operand, or bool for a comparison.
  ValueId apply(ElementOp op, std::vector<ValueId> operands, bool approximate = false);
  ValueId literal(Number number, DataType dtype);
  /// With the rounding or truncation that the cast implies.
  ValueId convert(ValueId value, DataType dtype);

  [[nodiscard]] const Value& operator[](ValueId id) const { return values_[id]; }
  [[nodiscard]] int size() const { return static_cast<int>(values_.size()); }
  [[nodiscard]] const std::vector<ValueId>& sinks() const { return sinks_; }
  /// For each value, the reductions and writes that take it with none of those in between.
  [[nodiscard]] std::vector<SinkSet> directUsers() const;

  std::vector<Buffer> buffers;
  std::unordered_map<IndexedTensor, int, IndexedTensorHash> tileBuffers;
  std::vector<TileProduct> products;
  std::vector<ValueId> results;     ///< the writes to global memory
  std::vector<ValueId> prefetched;  ///< reads to start at once, and not just before their use

 private:
  std::vector<Value> values_;
  std::vector<ValueId> sinks_;
  std::unordered_multimap<size_t, ValueId> byHash_;
};

/// How generated code spells `dtype` in memory, and in registers.
[[nodiscard]] std::string storageTypeName(DataType dtype);
[[nodiscard]] std::string registerTypeName(DataType dtype);

}  // namespace braze
