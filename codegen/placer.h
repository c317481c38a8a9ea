// The state of `placeValues`, which its three source files share.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "codegen/collectives.h"
#include "codegen/memory_access.h"
#include "codegen/stash.h"

namespace braze::placement {

using Kind = Value::Kind;
using Sinks = std::vector<ValueId>;
/// For each running reduction, the state that the current iteration is joined into.
using States = std::unordered_map<ValueId, Code>;

/// A value that has a variable of its own, in some scope.
struct Stored {
  Code code;  ///< that reads the element for the current iteration
  std::string name;
  std::optional<PackedTile> packed;
  Block aligning;  ///< what is still to do before an unaligned read is used
  bool used = false;
};

/// The body of the kernel or of a serial loop, while it is being written.
struct Scope {
  int loop;
  SinkSet needed;  ///< the sinks that will run in it or deeper
  int number = 0;  ///< tells the passes over one loop apart
  Block body;
  std::unordered_map<ValueId, Stored> values;
};

/// The inside of the unrolled loops over a register tile, where values are plain local variables.
struct TileBody {
  LoopSet tile;
  Block statements;
  std::unordered_map<ValueId, Code> locals;
  std::vector<ValueId> unpacked;
};

class Placer {
 public:
  Placer(const ValueGraph& graph, Loops& loops, const Schedule& schedule)
      : graph_(graph),
        users_(graph.directUsers()),
        loops_(loops),
        keepPacked_(schedule.keepsPacked()),
        kernel_{.buffers = graph.buffers},
        stash_(graph, users_, loops, schedule.stashedSteps(), kernel_) {}

  Kernel run(const std::vector<ValueId>& early) &&;

 private:
  // place_values.cpp: the scope that each value lives in.
  Scope& scope();
  void emit(Block block);
  std::vector<int> tileOf(LoopSet set) const;
  std::vector<int> serialOf(LoopSet set) const;
  std::string freshName(std::string_view stem);
  SinkSet neededBy(const Sinks& sinks) const;
  void sortByUpstream(std::vector<ValueId>& values) const;
  int homeOf(const Value& value) const;
  Stored& stored(ValueId id);
  void place(ValueId id);

  // place_tiles.cpp: values in register tiles and packs.
  static std::string_view stemOf(const Value& value);
  bool isKeptForLaterPass(ValueId id) const;
  Code use(ValueId id, TileBody& body);
  Code picked(const Value& pick, TileBody& body);
  std::vector<Code> useOperands(const Value& value, TileBody& body);
  Code computed(const Value& value, TileBody& body);
  Block finish(TileBody body);
  void placeComputed(ValueId id);
  static Block inNest(const std::vector<int>& tile, Block body);
  std::string packOf(ValueId id, DataType dtype, const PackedTile& tile, TileBody& lanes,
                     Block& declarations);
  void placePacked(ValueId id);
  void placeRead(ValueId id);
  void align(ValueId read);

  // place_sinks.cpp: the loops of reductions, scans, products and writes.
  std::vector<int> serialLoops(const Value& sink) const;
  void placeProduct(ValueId id);
  Code tupleOf(const Value& value, TileBody& body);
  static Statement join(const Code& state, const Code& other, const Predicate& predicate = {});
  Accumulator accumulatorFor(const Value& value, const std::vector<int>& tile,
                             std::string_view stem);
  Code stateOf(const Accumulator& accumulator, const std::vector<int>& tile) const;
  void placeScan(ValueId id);
  Sinks withCompanions(ValueId id);
  void placeSinks(const Sinks& group);
  Block sinkLoops(Sinks sinks, int depth, const States& states);
  PackedTile tileOfWrite(ValueId id) const;
  std::vector<int> tileOfReduce(ValueId id) const;
  bool sharesTile(ValueId a, ValueId b) const;
  Block reduceNest(const Sinks& reductions, const States& states);
  Block writeNest(const Sinks& writes);

  const ValueGraph& graph_;
  std::vector<SinkSet> users_;
  Loops& loops_;
  bool keepPacked_;
  Kernel kernel_;
  Stash stash_;
  std::deque<Scope> scopes_;
  SinkSet running_;  ///< the sinks whose loops are being written
  int names_ = 0;
  int passes_ = 0;
};

}  // namespace braze::placement
