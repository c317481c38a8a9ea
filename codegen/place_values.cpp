#include "codegen/place_values.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <utility>

#include "codegen/check_overwrites.h"
#include "codegen/collectives.h"
#include "codegen/memory_access.h"
#include "codegen/scalar_code.h"
#include "csrc/base/check.h"
#include "csrc/base/containers.h"

namespace braze {
namespace {

using Kind = Value::Kind;
using Sinks = std::vector<ValueId>;

/// A value that has a variable of its own, in some scope.
struct Stored {
  Code code;  ///< that reads the element for the current iteration
  std::string name;
  std::optional<PackedTile> packed;
  bool used = false;
};

/// The body of the kernel or of a serial loop, while it is being written.
struct Scope {
  int loop;
  SinkSet needed;  ///< the sinks that will run in it or deeper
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
  Placer(const ValueGraph& graph, const Loops& loops, bool keepPacked)
      : graph_(graph), loops_(loops), keepPacked_(keepPacked), kernel_{.buffers = graph.buffers} {}

  Kernel run() && {
    scopes_.push_back({-1, neededBy(graph_.results)});
    for (const ValueId read : graph_.prefetched) {
      if (serialOf(graph_[read].loops).empty()) stored(read);
    }
    // Results that wait for the fewest reductions go first, and inputs are overwritten last.
    const auto overwrites = [&](ValueId write) { return overwritesInput(graph_, write); };
    const Sinks last = filtered(graph_.results, overwrites);
    Sinks first = filtered(graph_.results, std::not_fn(overwrites));
    sortByUpstream(first);
    for (auto write = first.rbegin(); write != first.rend(); ++write) {
      const auto sameLoops = [&](ValueId other) {
        return graph_[other].bound == graph_[*write].bound;
      };
      if (!anyOf(last, sameLoops)) stored(*write);
    }
    placeSinks(
        filtered(graph_.results, [&](ValueId write) { return !scope().values.contains(write); }));
    kernel_.body = std::move(scope().body);
    return std::move(kernel_);
  }

 private:
  Scope& scope() { return scopes_.back(); }
  void emit(Block block) {
    std::move(block.begin(), block.end(), std::back_inserter(scope().body));
  }
  std::vector<int> tileOf(LoopSet set) const { return loops_.select(set, isRegisterTile); }
  std::vector<int> serialOf(LoopSet set) const { return loops_.select(set, isSerial); }
  std::vector<int> serialLoops(const Value& sink) const {
    return filtered(sink.bound, [&](int loop) { return isSerial(loops_[loop].type); });
  }

  std::string freshName(std::string_view stem) { return fmt::format("{}_{}", stem, names_++); }
  static std::string_view stemOf(const Value& value) {
    if (value.kind == Kind::Apply) return infoOf(value.op).name;
    return value.kind == Kind::Select   ? "piece"
           : value.kind == Kind::Random ? "random"
                                        : "position";
  }

  SinkSet neededBy(const Sinks& sinks) const {
    SinkSet needed;
    for (const ValueId id : sinks) needed = (needed | graph_[id].upstream).set(graph_[id].sink);
    return needed;
  }

  void sortByUpstream(std::vector<ValueId>& values) const {
    const auto depth = [&](ValueId id) {
      return graph_[id].upstream.count() + (graph_[id].sink >= 0);
    };
    std::stable_sort(values.begin(), values.end(),
                     [&](ValueId a, ValueId b) { return depth(a) > depth(b); });
  }

  /// The innermost open scope whose loop the value varies with.
  int homeOf(const Value& value) const {
    int home = count(scopes_) - 1;
    while (home > 0 && (value.loops & loopBit(scopes_[home].loop)) == 0) --home;
    return home;
  }

  /// Gives the value a variable in its home scope, unless it has one. The scopes inside that one
  /// are set aside meanwhile; their loops are written out later, so they come after it.
  Stored& stored(ValueId id) {
    const int home = homeOf(graph_[id]);
    if (!scopes_[home].values.contains(id)) {
      const int open = graph_[id].fill == Value::Fill::BeforeLoop ? home : home + 1;
      std::vector<Scope> inner(std::make_move_iterator(scopes_.begin() + open),
                               std::make_move_iterator(scopes_.end()));
      scopes_.resize(open);
      place(id);
      std::move(inner.begin(), inner.end(), std::back_inserter(scopes_));
      if (open == home) scopes_[home].values.insert(scopes_[home - 1].values.extract(id));
    }
    return scopes_[home].values.at(id);
  }

  void place(ValueId id) {
    switch (graph_[id].kind) {
      case Kind::Read: return placeRead(id);
      case Kind::Scan: return placeScan(id);
      case Kind::Reduce:
      case Kind::Write: return placeSinks(withCompanions(id));
      default: return placeComputed(id);
    }
  }

  /// Code for the value inside a tile's loops.
  Code use(ValueId id, TileBody& body) {
    if (const auto found = body.locals.find(id); found != body.locals.end()) return found->second;
    const Value& value = graph_[id];
    switch (value.kind) {
      case Kind::Literal: return literalCode(value.literal.value, value.dtype);
      case Kind::Scalar: return fmt::format("scalar{}", value.which);
      case Kind::Same: return useOperands(value, body)[0];
      case Kind::Component: {
        Code code = stored(value.operands[0]).code;
        code.content = fmt::format("{{0}}.{}", value.which == 1 ? "second" : "third");
        return code;
      }
      case Kind::Read:
      case Kind::Hold: addUnique(body.unpacked, id); return stored(id).code;
      case Kind::Reduce:
      case Kind::Write:
      case Kind::Scan: return stored(id).code;
      default: break;
    }
    const bool isInvariant =
        body.tile == 0 || (body.tile & ~value.loops) != 0 || homeOf(value) + 1 < count(scopes_);
    if (value.kind != Kind::Check && isInvariant) return stored(id).code;
    const bool isCheck = value.kind == Kind::Check;
    const Code code = computed(value, body);
    const std::string name = isCheck ? checkName(id) : freshName(stemOf(value));
    body.statements.push_back({Declare{
        isCheck ? "const index_t" : "const " + registerTypeName(value.dtype), name, {}, code}});
    return body.locals.emplace(id, name).first->second;
  }

  /// Operands that wait for reductions come first, so that the others are not loaded long before
  /// use.
  std::vector<Code> useOperands(const Value& value, TileBody& body) {
    std::vector<ValueId> order = value.after;
    append(order, value.operands);
    sortByUpstream(order);
    for (const ValueId id : order) body.locals.emplace(id, use(id, body));
    return mapped(value.operands, [&](ValueId id) { return body.locals.at(id); });
  }

  Code computed(const Value& value, TileBody& body) {
    kernel_.random |= value.kind == Kind::Random;
    return scalarCode(graph_, value, useOperands(value, body));
  }

  /// The compiler would keep the floats of one pass for the next, at twice the registers. It cannot
  /// once the packs have been through a permutation that it cannot see into.
  Block finish(TileBody body) {
    for (const ValueId id : body.unpacked) {
      Stored& pack = stored(id);
      const bool again = std::exchange(pack.used, true);
      if (!keepPacked_ || !again || !pack.packed || pack.packed->lane < 0 ||
          !isNarrowFloat(graph_[id].dtype))
        continue;
      emit(inLoops(pack.packed->outer,
                   {{Call{pack.packed->pack(pack.name, loops_) + ".disguise(sameOrder)"}}}));
      kernel_.disguises = true;
    }
    return std::move(body.statements);
  }

  void placeComputed(ValueId id) {
    const Value& value = graph_[id];
    const std::vector<int> tile = tileOf(value.loops);
    const bool isHold = value.kind == Kind::Hold;
    if (isHold && isNarrowFloat(value.dtype) && !tile.empty()) return placePacked(id);
    TileBody body{loopSetOf(tile)};
    const Code code = isHold ? use(value.operands[0], body) : computed(value, body);
    const std::string name = freshName(isHold ? "held" : stemOf(value));
    const std::string element = subscripted(name, tile, loops_);
    const std::string type = registerTypeName(value.dtype);
    if (tile.empty() && body.statements.empty()) {
      emit({{Declare{"const " + type, name, {}, code}}});
    } else {
      body.statements.push_back({Assign{element, code}});
      Block nest = inNest(tile, finish(std::move(body)));
      emit({{Declare{type, name, valuesOf(loops_.extents(tile))}}});
      emit(std::move(nest));
    }
    scope().values.emplace(id, Stored{element, name});
  }

  /// Local variables need a block of their own, even where there is no loop.
  static Block inNest(const std::vector<int>& tile, Block body) {
    const auto declares = [](const Statement& s) {
      return std::holds_alternative<Declare>(s.what);
    };
    if (tile.empty() && anyOf(body, declares)) return {{If{{}, std::move(body)}}};
    return inLoops(tile, std::move(body));
  }

  /// Adds the statements that compute the lanes of one pack of `dtype`, and returns code for the
  /// pack.
  std::string packOf(ValueId id, DataType dtype, const PackedTile& tile, TileBody& lanes,
                     Block& declarations) {
    const Value& value = graph_[id];
    if ((value.kind == Kind::Read || value.kind == Kind::Hold) && value.dtype == dtype) {
      const Stored& source = stored(id);
      if (source.packed && source.packed->lane == tile.lane)
        return source.packed->pack(source.name, loops_);
    }
    // Packing rounds, so the cast before it need not.
    const bool isRounding = value.kind == Kind::Apply && value.op == ElementOp::Cast &&
                            value.dtype == dtype && isNarrowFloat(dtype);
    const Code code = use(isRounding ? value.operands[0] : id, lanes);
    const std::string name = freshName("lanes");
    declarations.push_back({Declare{registerTypeName(dtype), name, {tile.width(loops_)}}});
    lanes.statements.push_back({Assign{PackedTile{{}, tile.lane}.element(name, loops_), code}});
    return fmt::format("pack<{}>({})", storageTypeName(dtype), name);
  }

  void placePacked(ValueId id) {
    const Value& value = graph_[id];
    const std::vector<int> all = tileOf(value.loops);
    const bool hasLanes =
        loops_[all.back()].type == ParallelType::Vectorize &&
        std::has_single_bit(static_cast<uint64_t>(loops_[all.back()].extent.value()));
    const PackedTile tile = PackedTile::of(all, hasLanes ? all.back() : -1);
    TileBody lanes{loopSetOf(all)};
    Block body;
    const std::string pack = packOf(value.operands[0], value.dtype, tile, lanes, body);
    append(body, inLoops(tile.laneLoops(), finish(std::move(lanes))));
    const std::string name = freshName("held");
    body.push_back({Assign{tile.pack(name, loops_), pack}});
    emit({{tile.declare(name, value.dtype, loops_)}});
    emit(inNest(tile.outer, std::move(body)));
    scope().values.emplace(id, Stored{tile.element(name, loops_), name, tile});
  }

  void placeRead(ValueId id) {
    const Value& read = graph_[id];
    const Buffer& buffer = graph_.buffers[read.which];
    const PackedTile tile = PackedTile::of(read, buffer, loops_);
    TileBody body{loopSetOf(tile.outer)};
    useOperands(read, body);
    const std::string name = freshName(buffer.name);
    append(body.statements, transferPack(read, buffer, tile, tile.pack(name, loops_), loops_));
    Declare array = tile.declare(name, read.dtype, loops_);
    if (!read.predicate.empty()) array.value = Code("{}");
    Block nest = inNest(tile.outer, finish(std::move(body)));
    emit({{std::move(array)}});
    emit(std::move(nest));
    scope().values.emplace(id, Stored{tile.element(name, loops_), name, tile});
  }

  /// The operands of a Reduce or Scan, as a state of its combiner.
  Code tupleOf(const Value& value, TileBody& body) {
    std::vector<Code> arguments = useOperands(value, body);
    const auto holes = mapped(positions(arguments), [](int i) { return fmt::format("{{{}}}", i); });
    return {fmt::format("{}{{ {} }}", operandType(value), fmt::join(holes, ", ")),
            std::move(arguments)};
  }
  static Statement join(const Code& state, const Code& other, const Predicate& predicate = {}) {
    if (predicate.empty()) return {Call{Code("{0}.join({1})", {state, other})}};
    return {Call{Code("joinIf({0}, {1}, {2})", {predicate, state, other})}};
  }

  Accumulator accumulatorFor(const Value& value, const std::vector<int>& tile,
                             std::string_view stem) {
    return {&value, freshName(stem), loops_.iterations(tile).value()};
  }
  Code stateOf(const Accumulator& accumulator, const std::vector<int>& tile) const {
    return {accumulator.name + "[{0}]", {loops_.position(tile)}};
  }

  void placeScan(ValueId id) {
    const Value& scan = graph_[id];
    const std::vector<int> serial = serialLoops(scan);
    check<ScheduleError>(serial.empty() || serial[0] == scope().loop,
                         "a scan's serial loop must be the innermost");
    const std::vector<int> rows = tileOf(scan.loops & ~loopSetOf(scan.bound));
    std::vector<int> tile = rows;
    append(tile, filtered(scan.bound, [&](int loop) { return isRegisterTile(loops_[loop].type); }));

    const Accumulator carry = accumulatorFor(scan, rows, "carry");
    const Accumulator total = accumulatorFor(scan, rows, "total");
    const Accumulator running = accumulatorFor(scan, tile, "scan");
    TileBody body{loopSetOf(tile)};
    const Code tuple = tupleOf(scan, body);
    body.statements.push_back(join(stateOf(total, rows), tuple, scan.predicate));
    body.statements.push_back({Assign{stateOf(running, tile), stateOf(total, rows)}});
    Block nest = inNest(tile, finish(std::move(body)));
    append(scopes_[scopes_.size() - 1 - serial.size()].body, carry.declare());
    emit(total.declare());
    emit({{Declare{running.type(), running.name, {running.states}}}});
    emit(std::move(nest));
    emit({scanAcrossThreads(total, carry.name, loops_, kernel_)});
    emit(inLoops(tile, {join(stateOf(running, tile), stateOf(total, rows))}));
    scope().values.emplace(id, Stored{Code("{0}.first", {stateOf(running, tile)})});
  }

  /// The sink, and the others of this scope that can share its loops or its barriers.
  Sinks withCompanions(ValueId id) {
    const Value& leader = graph_[id];
    const std::vector<int> serial = serialLoops(leader);
    const auto fits = [&](const Value& other) {
      const std::vector<int> theirs = serialLoops(other);
      if (!serial.empty()) return !theirs.empty() && theirs[0] == serial[0];
      if (leader.kind == Kind::Write)
        return other.bound == leader.bound && other.upstream == leader.upstream;
      const std::vector<int> across = loops_.select(loopSetOf(leader.bound), isParallel);
      return theirs.empty() && other.kind == Kind::Reduce && !across.empty() &&
             loops_.select(loopSetOf(other.bound), isParallel) == across;
    };
    LoopSet open = 0;
    for (size_t i = 1; i < scopes_.size(); ++i) open |= loopBit(scopes_[i].loop);

    Sinks group = {id};
    SinkSet busy = SinkSet(running_).set(leader.sink);
    SinkSet awaited = leader.upstream;
    for (const ValueId candidate : graph_.sinks()) {
      const Value& other = graph_[candidate];
      const bool isFree = scope().needed[other.sink] && !busy[other.sink] && !awaited[other.sink] &&
                          (other.upstream & busy).none() && !scope().values.contains(candidate);
      if (!isFree || overwritesInput(graph_, candidate) || other.fill != Value::Fill::Now ||
          leader.fill != Value::Fill::Now)
        continue;
      if (!serialOf(other.loops & ~open).empty() || homeOf(other) + 1 != count(scopes_) ||
          !fits(other))
        continue;
      group.push_back(candidate);
      busy.set(other.sink);
      awaited |= other.upstream;
    }
    return group;
  }

  void placeSinks(const Sinks& group) {
    std::unordered_map<ValueId, Accumulator> accumulators;
    std::vector<Accumulator> inOrder;
    for (const ValueId id : group) {
      const Value& sink = graph_[id];
      running_.set(sink.sink);
      if (sink.kind != Kind::Reduce) continue;
      inOrder.push_back(accumulatorFor(sink, tileOf(sink.loops), infoOf(sink.combiner).name));
      accumulators.emplace(id, inOrder.back());
    }
    Block loops = sinkLoops(group, 0, accumulators);
    for (const Accumulator& accumulator : inOrder) emit(accumulator.declare());
    emit(std::move(loops));
    emit(reduceAcrossThreads(inOrder, scopes_.size() > 1, loops_, kernel_));
    for (const ValueId id : group) {
      running_.reset(graph_[id].sink);
      Code result(std::string{});
      if (accumulators.contains(id))
        result = Code("{0}.first", {stateOf(accumulators.at(id), tileOf(graph_[id].loops))});
      scope().values.emplace(id, Stored{result});
    }
  }

  /// The loops of sinks that share their first `depth` serial loops, which are open. What they need
  /// is emitted on the way, so every load comes before every store.
  Block sinkLoops(Sinks sinks, int depth,
                  const std::unordered_map<ValueId, Accumulator>& accumulators) {
    Block block;
    while (!sinks.empty()) {
      const auto nextLoop = [&](ValueId id) {
        const std::vector<int> serial = serialLoops(graph_[id]);
        return depth < count(serial) ? serial[depth] : -1;
      };
      const ValueId leader = sinks[0];
      const int loop = nextLoop(leader);
      const auto joins = [&](ValueId id) {
        return nextLoop(id) == loop && (loop >= 0 || sharesTile(leader, id));
      };
      const Sinks together = filtered(sinks, joins);
      std::erase_if(sinks, joins);
      if (loop >= 0) {
        scopes_.push_back({loop, neededBy(together)});
        emit(sinkLoops(together, depth + 1, accumulators));
        block.push_back({For{loop, std::move(scope().body)}});
        scopes_.pop_back();
      } else if (graph_[leader].kind == Kind::Write) {
        append(block, writeNest(together));
      } else {
        append(block, reduceNest(together, accumulators));
      }
    }
    return block;
  }

  PackedTile tileOfWrite(ValueId id) const {
    return PackedTile::of(graph_[id], graph_.buffers[graph_[id].which], loops_);
  }
  std::vector<int> tileOfReduce(ValueId id) const {
    return tileOf(graph_[id].loops | loopSetOf(graph_[id].bound));
  }

  bool sharesTile(ValueId a, ValueId b) const {
    if (graph_[a].kind != graph_[b].kind) return false;
    if (graph_[a].kind == Kind::Write) return tileOfWrite(a) == tileOfWrite(b);
    return tileOfReduce(a) == tileOfReduce(b) && graph_[a].predicate == graph_[b].predicate;
  }

  /// Only the joins are guarded, so that the compiler can keep the operands for a later pass. The
  /// lanes of a vector are joined among themselves first, and then need one guard for all.
  Block reduceNest(const Sinks& reductions,
                   const std::unordered_map<ValueId, Accumulator>& accumulators) {
    const Predicate& predicate = graph_[reductions[0]].predicate;
    std::vector<int> tile = tileOfReduce(reductions[0]);
    const bool byVectors =
        !tile.empty() && loops_[tile.back()].type == ParallelType::Vectorize &&
        (loopsOf(predicate) & loopBit(tile.back())) == 0 &&
        allOf(reductions, [&](ValueId id) { return contains(graph_[id].bound, tile.back()); });
    const PackedTile packs = PackedTile::of(tile, byVectors ? tile.back() : -1);
    TileBody lanes{loopSetOf(tile)};
    Block body;
    Block joins;
    for (const ValueId id : reductions) {
      const Accumulator& accumulator = accumulators.at(id);
      Code joined = tupleOf(graph_[id], lanes);
      if (byVectors) {
        const std::string name = freshName("lanes");
        body.push_back({Declare{operandType(graph_[id]), name, {packs.width(loops_)}}});
        lanes.statements.push_back({Assign{subscripted(name, packs.laneLoops(), loops_), joined}});
        joined = fmt::format("joinLanes({})", name);
      }
      joins.push_back(join(stateOf(accumulator, tileOf(graph_[id].loops)), joined, predicate));
    }
    append(body, inLoops(packs.laneLoops(), finish(std::move(lanes))));
    append(body, joins);
    return inNest(packs.outer, std::move(body));
  }

  Block writeNest(const Sinks& writes) {
    const PackedTile tile = tileOfWrite(writes[0]);
    TileBody lanes{loopSetOf(tile.outer) | loopSetOf(tile.laneLoops())};
    Block body;
    Block stores;
    for (const ValueId id : writes) {
      const Value& write = graph_[id];
      const std::string pack = packOf(write.operands[0], write.dtype, tile, lanes, body);
      append(stores, transferPack(write, graph_.buffers[write.which], tile, pack, loops_));
    }
    if (!lanes.statements.empty())
      append(body, inLoops(tile.laneLoops(), finish(std::move(lanes))));
    append(body, stores);
    return inNest(tile.outer, std::move(body));
  }

  const ValueGraph& graph_;
  const Loops& loops_;
  bool keepPacked_;
  Kernel kernel_;
  std::deque<Scope> scopes_;
  SinkSet running_;  ///< the sinks whose loops are being written
  int names_ = 0;
};

}  // namespace

Kernel placeValues(const ValueGraph& graph, const Loops& loops, bool keepPacked) {
  return Placer(graph, loops, keepPacked).run();
}

}  // namespace braze
