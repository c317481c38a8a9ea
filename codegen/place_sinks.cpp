// The loops of reductions, scans, products and writes.
#include <fmt/format.h>

#include <utility>

#include "codegen/check_overwrites.h"
#include "codegen/placer.h"
#include "codegen/product_pipeline.h"
#include "csrc/base/check.h"
#include "csrc/base/containers.h"

namespace braze::placement {
namespace {

/// Whether `value` loads as much as `product` gives. No registers are free to load that early.
bool isEpilogueTile(const Value& value, const Value& product) {
  return value.kind == Kind::Read && value.after.empty() && value.loops == product.loops;
}

}  // namespace

std::vector<int> Placer::serialLoops(const Value& sink) const {
  return filtered(sink.bound, [&](int loop) { return isSerial(loops_[loop].type); });
}

void Placer::placeProduct(ValueId id) {
  const TileProduct& product = graph_.products[graph_[id].which];
  const std::string name = freshName("product");
  for (ValueId other = 0; other < graph_.size(); ++other) {
    if (isEpilogueTile(graph_[other], graph_[id]))
      emit(prefetchRows(graph_[other], graph_.buffers[graph_[other].which], loops_));
  }
  emit(multiplyTiles(graph_[id], product, name, loops_, kernel_));
  scope().values.emplace(
      id, Stored{Code(name + "[{0}][{1}]", {product.element[0], product.element[1]})});
}

/// The operands of a Reduce or Scan, as a state of its combiner.
Code Placer::tupleOf(const Value& value, TileBody& body) {
  std::vector<Code> arguments = useOperands(value, body);
  const auto holes = mapped(positions(arguments), [](int i) { return fmt::format("{{{}}}", i); });
  return {fmt::format("{}{{ {} }}", operandType(value), fmt::join(holes, ", ")),
          std::move(arguments)};
}

Statement Placer::join(const Code& state, const Code& other, const Predicate& predicate) {
  if (predicate.empty()) return {Call{Code("{0}.join({1})", {state, other})}};
  return {Call{Code("joinIf({0}, {1}, {2})", {predicate, state, other})}};
}

Accumulator Placer::accumulatorFor(const Value& value, const std::vector<int>& tile,
                                   std::string_view stem) {
  return {&value, freshName(stem), loops_.iterations(tile).value()};
}

Code Placer::stateOf(const Accumulator& accumulator, const std::vector<int>& tile) const {
  return {accumulator.name + "[{0}]", {loops_.position(tile)}};
}

void Placer::placeScan(ValueId id) {
  const Value& scan = graph_[id];
  const std::vector<int> serial = serialLoops(scan);
  check<ScheduleError>(serial.empty() || serial[0] == scope().loop,
                       "a scan's serial loop must be the innermost");
  const std::vector<int> rows = tileOf(scan.loops & ~loopSetOf(scan.bound));
  // An unrolled loop outside the threads gives each several stretches, whose totals are apart.
  std::vector<int> tile = rows;
  std::vector<int> stretches = rows;
  for (const int loop : scan.bound) {
    if (isRegisterTile(loops_[loop].type)) tile.push_back(loop);
    if (isThread(loops_[loop].type)) stretches = tile;
  }

  const Accumulator carry = accumulatorFor(scan, rows, "carry");
  const Accumulator total = accumulatorFor(scan, stretches, "total");
  const Accumulator running = accumulatorFor(scan, tile, "scan");
  TileBody body{loopSetOf(tile)};
  const Code tuple = tupleOf(scan, body);
  body.statements.push_back(join(stateOf(total, stretches), tuple, scan.predicate));
  body.statements.push_back({Assign{stateOf(running, tile), stateOf(total, stretches)}});
  Block nest = inNest(tile, finish(std::move(body)));
  append(scopes_[scopes_.size() - 1 - serial.size()].body, carry.declare());
  emit(total.declare());
  emit({{Declare{running.type(), running.name, {running.states}}}});
  emit(std::move(nest));
  emit({scanAcrossThreads(total, carry.name, loops_, kernel_)});
  emit(inLoops(tile, {join(stateOf(running, tile), stateOf(total, stretches))}));
  scope().values.emplace(id, Stored{Code("{0}.first", {stateOf(running, tile)})});
}

/// The sink, and the others of this scope that can share its loops or its barriers.
Sinks Placer::withCompanions(ValueId id) {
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

void Placer::placeSinks(const Sinks& group) {
  States states;
  std::vector<Accumulator> accumulators;
  for (const ValueId id : group) {
    const Value& sink = graph_[id];
    running_.set(sink.sink);
    if (sink.kind != Kind::Reduce) continue;
    auto shared = std::ranges::find_if(
        accumulators, [&](const Accumulator& each) { return each.suits(sink, loops_); });
    if (shared == accumulators.end())
      shared = accumulators.insert(shared, {&sink, freshName(infoOf(sink.combiner).name), 0});
    const std::vector<int> tile = tileOf(sink.loops);
    states.emplace(id, Code(shared->name + "[{0}]", {loops_.position(tile) + shared->states}));
    shared->states += loops_.iterations(tile).value();
  }
  Block loops = sinkLoops(group, 0, states);
  for (const Accumulator& accumulator : accumulators) emit(accumulator.declare());
  emit(std::move(loops));
  emit(reduceAcrossThreads(accumulators, scopes_.size() > 1, loops_, kernel_));
  for (const ValueId id : group) {
    running_.reset(graph_[id].sink);
    const Code result = states.contains(id) ? Code("{0}.first", {states.at(id)}) : std::string();
    scope().values.emplace(id, Stored{result});
  }
}

/// The loops of sinks that share their first `depth` serial loops, which are open. What they need
/// is emitted on the way, so every load comes before every store.
Block Placer::sinkLoops(Sinks sinks, int depth, const States& states) {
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
      scopes_.push_back({loop, neededBy(together), ++passes_});
      emit(sinkLoops(together, depth + 1, states));
      block.push_back({For{loop, std::move(scope().body)}});
      scopes_.pop_back();
    } else if (graph_[leader].kind == Kind::Write) {
      append(block, writeNest(together));
    } else {
      append(block, reduceNest(together, states));
    }
  }
  return block;
}

PackedTile Placer::tileOfWrite(ValueId id) const {
  return PackedTile::of(graph_[id], graph_.buffers[graph_[id].which], loops_);
}

std::vector<int> Placer::tileOfReduce(ValueId id) const {
  return tileOf(graph_[id].loops | loopSetOf(graph_[id].bound));
}

bool Placer::sharesTile(ValueId a, ValueId b) const {
  if (graph_[a].kind != graph_[b].kind) return false;
  if (graph_[a].kind == Kind::Write) return tileOfWrite(a) == tileOfWrite(b);
  return tileOfReduce(a) == tileOfReduce(b) && graph_[a].predicate == graph_[b].predicate;
}

/// Only the joins are guarded, so that the compiler can keep the operands for a later pass. The
/// lanes of a vector are joined among themselves first, and then need one guard for all.
Block Placer::reduceNest(const Sinks& reductions, const States& states) {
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
    Code joined = tupleOf(graph_[id], lanes);
    if (byVectors) {
      const std::string name = freshName("lanes");
      body.push_back({Declare{operandType(graph_[id]), name, {packs.width(loops_)}}});
      lanes.statements.push_back({Assign{subscripted(name, packs.laneLoops(), loops_), joined}});
      joined = fmt::format("joinLanes({})", name);
    }
    joins.push_back(join(states.at(id), joined, predicate));
  }
  append(body, inLoops(packs.laneLoops(), finish(std::move(lanes))));
  append(body, joins);
  return inNest(packs.outer, std::move(body));
}

Block Placer::writeNest(const Sinks& writes) {
  const PackedTile tile = tileOfWrite(writes[0]);
  TileBody lanes{loopSetOf(tile.outer) | loopSetOf(tile.laneLoops())};
  Block body;
  Block stores;
  for (const ValueId id : writes) {
    const Value& write = graph_[id];
    const std::string pack = packOf(write.operands[0], write.dtype, tile, lanes, body);
    append(stores, transferPack(write, graph_.buffers[write.which], tile, pack, loops_));
  }
  if (!lanes.statements.empty()) append(body, inLoops(tile.laneLoops(), finish(std::move(lanes))));
  append(body, stores);
  return inNest(tile.outer, std::move(body));
}

}  // namespace braze::placement
