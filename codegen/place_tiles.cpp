// Values in register tiles and packs.
#include <fmt/core.h>

#include <array>
#include <bit>
#include <utility>

#include "codegen/placer.h"
#include "codegen/scalar_code.h"
#include "csrc/base/containers.h"

namespace braze::placement {

std::string_view Placer::stemOf(const Value& value) {
  if (value.kind == Kind::Apply) return infoOf(value.op).name;
  return value.kind == Kind::Select ? "piece" : value.kind == Kind::Random ? "random" : "position";
}

/// The compiler keeps what two passes over one tile share, but not the quick forms, which are
/// assembly to it.
bool Placer::isKeptForLaterPass(ValueId id) const {
  if (keepPacked_ || !graph_[id].approximate) return false;
  const Sinks users =
      filtered(graph_.sinks(), [&](ValueId sink) { return users_[id][graph_[sink].sink]; });
  return anyOf(users, [&](ValueId first) {
    const auto waits = [&](ValueId later) { return graph_[later].upstream[graph_[first].sink]; };
    return serialLoops(graph_[first]).empty() && anyOf(users, waits);
  });
}

/// Code for the value inside a tile's loops.
Code Placer::use(ValueId id, TileBody& body) {
  if (const auto found = body.locals.find(id); found != body.locals.end()) return found->second;
  const Value& value = graph_[id];
  switch (value.kind) {
    case Kind::Literal: return literalCode(value.literal.value, value.dtype);
    case Kind::Scalar: return fmt::format("scalar{}", value.which);
    case Kind::Same: return useOperands(value, body)[0];
    case Kind::Component: {
      Code code = stored(value.operands[0]).code;
      code.content =
          fmt::format("{{0}}.{}", std::array{"second", "third", "fourth"}[value.which - 1]);
      return code;
    }
    case Kind::Read:
    case Kind::Hold: addUnique(body.unpacked, id); return stored(id).code;
    case Kind::Pick: return picked(value, body);
    case Kind::Reduce:
    case Kind::Write:
    case Kind::Product:
    case Kind::Scan: return stored(id).code;
    default: break;
  }
  const bool isInvariant =
      body.tile == 0 || (body.tile & ~value.loops) != 0 || homeOf(value) + 1 < count(scopes_);
  if (value.kind != Kind::Check && (isInvariant || isKeptForLaterPass(id))) return stored(id).code;
  const bool isCheck = value.kind == Kind::Check;
  const Code code = computed(value, body);
  const std::string name = isCheck ? checkName(id) : freshName(stemOf(value));
  body.statements.push_back({Declare{
      isCheck ? "const index_t" : "const " + registerTypeName(value.dtype), name, {}, code}});
  return body.locals.emplace(id, name).first->second;
}

Code Placer::picked(const Value& pick, TileBody& body) {
  addUnique(body.unpacked, pick.operands[0]);
  const Stored& window = stored(pick.operands[0]);
  const auto subscript = [&](int loop) {
    const int digit = positionOf(pick.bound, loop);
    return digit >= 0 ? fmt::format("[{{{}}}]", digit)
                      : "[" + (loop < 0 ? "0" : loops_[loop].name) + "]";
  };
  std::string pattern = window.name;
  for (const int loop : window.packed->outer) pattern += subscript(loop);
  const Index digits = delinearize(pick.index, loops_.extents(pick.bound));
  return {pattern + subscript(window.packed->lane), {digits[0], digits[1]}};
}

/// Operands that wait for reductions come first, so that the others are not loaded long before
/// use.
std::vector<Code> Placer::useOperands(const Value& value, TileBody& body) {
  std::vector<ValueId> order = value.after;
  append(order, value.operands);
  sortByUpstream(order);
  for (const ValueId id : order) body.locals.emplace(id, use(id, body));
  return mapped(value.operands, [&](ValueId id) { return body.locals.at(id); });
}

Code Placer::computed(const Value& value, TileBody& body) {
  kernel_.random |= value.kind == Kind::Random;
  return scalarCode(graph_, value, useOperands(value, body));
}

/// The compiler would keep the floats of one pass for the next, at twice the registers. It cannot
/// once the packs have been through a permutation that it cannot see into.
Block Placer::finish(TileBody body) {
  for (const ValueId id : body.unpacked) {
    align(id);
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

void Placer::placeComputed(ValueId id) {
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
Block Placer::inNest(const std::vector<int>& tile, Block body) {
  const auto declares = [](const Statement& s) { return std::holds_alternative<Declare>(s.what); };
  if (tile.empty() && anyOf(body, declares)) return {{If{{}, std::move(body)}}};
  return inLoops(tile, std::move(body));
}

/// Adds the statements that compute the lanes of one pack of `dtype`, and returns code for the
/// pack.
std::string Placer::packOf(ValueId id, DataType dtype, const PackedTile& tile, TileBody& lanes,
                           Block& declarations) {
  const Value& value = graph_[id];
  if ((value.kind == Kind::Read || value.kind == Kind::Hold) && value.dtype == dtype) {
    const Stored& source = stored(id);
    if (source.packed && source.packed->lane == tile.lane) {
      align(id);
      return source.packed->pack(source.name, loops_);
    }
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

void Placer::placePacked(ValueId id) {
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

void Placer::placeRead(ValueId id) {
  const Value& read = graph_[id];
  const Buffer& buffer = graph_.buffers[read.which];
  const PackedTile tile = PackedTile::of(read, buffer, loops_);
  TileBody body{loopSetOf(tile.outer)};
  useOperands(read, body);
  const std::string name = freshName(buffer.name);
  Stored result{tile.element(name, loops_), name, tile};
  Declare array = tile.declare(name, read.dtype, loops_);
  if (tile.isUnaligned) {
    UnalignedLoad load = loadUnaligned(read, buffer, tile, name, loops_);
    emit({std::move(load.declare)});
    body.statements.push_back(std::move(load.start));
    result.aligning = std::move(load.finish);
  } else {
    append(body.statements, transferPack(read, buffer, tile, tile.pack(name, loops_), loops_));
    if (!read.predicate.empty() || read.span) array.value = Code("{}");
  }
  Block nest = inNest(tile.outer, finish(std::move(body)));
  emit({{std::move(array)}});
  emit(stash_.load(id, name, scopes_.size() == 2 ? scope().number : -1, std::move(nest)));
  scope().values.emplace(id, std::move(result));
}

/// This waits for the loads, so it comes after all others that their first user needs.
void Placer::align(ValueId read) {
  append(scopes_[homeOf(graph_[read])].body, std::exchange(stored(read).aligning, {}));
}

}  // namespace braze::placement
