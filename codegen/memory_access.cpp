#include "codegen/memory_access.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "csrc/base/containers.h"
#include "scheduler/device_description.h"

namespace braze {
namespace {

constexpr int64_t kLeastClampedLoads = 4;

bool isVectorize(ParallelType type) { return type == ParallelType::Vectorize; }

bool isDenseAlong(int lane, const Value& access, const Loops& loops) {
  // A guard that is linear in the lane holds for all lanes if it holds at both ends.
  const auto isLinear = [&](const Guard& guard) {
    return strideAlong(unmarked(guard.index), lane).has_value();
  };
  return std::has_single_bit(static_cast<uint64_t>(loops[lane].extent.value())) &&
         strideAlong(unmarked(access.index), lane) == 1 && allOf(access.predicate, isLinear);
}

bool isAlignedAlong(int lane, const Value& access, const Buffer& buffer, const Loops& loops) {
  const int64_t alignment =
      std::min<int64_t>(loops[lane].extent.value() * buffer.elementBytes, kMaxAlignment);
  const Expr first = unmarked(access.index) - loops[lane].variable;
  return buffer.alignment >= alignment &&
         knownDivisor(first) * buffer.elementBytes % alignment == 0;
}

/// Whether each warp reads only parts of cache lines, and leaves the rest of them to others.
bool splitsLines(const Value& read, const Buffer& buffer, int64_t width, const Loops& loops) {
  const std::vector<int> threads = loops.parallel(isThread);
  if (read.kind != Value::Kind::Read || !buffer.isDense || buffer.written ||
      width * buffer.elementBytes != kMaxAlignment ||
      (loopSetOf(threads) & ~read.index.loops()) != 0)
    return false;
  int64_t run = width;
  int64_t lanesLeft = kWarpSize;
  for (auto loop = threads.rbegin(); loop != threads.rend() && lanesLeft > 1; ++loop) {
    const int64_t lanes = std::min(lanesLeft, loops[*loop].extent.value());
    const std::optional<int64_t> stride = strideAlong(unmarked(read.index), *loop);
    if (!stride) return false;
    if (stride == run) run *= lanes;
    lanesLeft /= lanes;
  }
  return run > width && run * buffer.elementBytes < kLineBytes;
}

Statement transfer(const Value& access, const Buffer& buffer, const Expr& offset, int64_t width,
                   const std::string& pack, bool takesLines = false) {
  const bool shared = buffer.space == Buffer::Space::Shared;
  const Code address(offset == 0 ? buffer.name : buffer.name + " + ({0})", {offset});
  const char* suffix = shared ? "Shared" : takesLines ? "WithLine" : "";
  if (access.kind == Value::Kind::Read) {
    return {Assign{pack, Code(fmt::format("load{}<{}>({{0}})", suffix, width), {address})},
            {shared ? SharedUse::Kind::Read : SharedUse::Kind::None, access.which}};
  }
  const auto use =
      access.fill == Value::Fill::Ahead ? SharedUse::Kind::WriteAhead : SharedUse::Kind::Write;
  return {Call{Code(fmt::format("store{}({{0}}, {})", suffix, pack), {address})},
          {shared ? use : SharedUse::Kind::None, access.which}};
}

/// For the pack that straddles the end of an axis.
Block transferLanes(const Value& access, const Buffer& buffer, int lane, const std::string& pack,
                    const Loops& loops) {
  const std::string& at = loops[lane].name;
  if (access.kind == Value::Kind::Write) {
    const std::string part = fmt::format("{}.part({})", pack, at);
    return inLoops({lane}, access.predicate, {transfer(access, buffer, access.index, 1, part)});
  }
  Statement load = transfer(access, buffer, access.index, 1, pack);
  load.what = Call{
      Code(fmt::format("{}.insert({}, {{0}})", pack, at), {std::get<Assign>(load.what).value})};
  return inLoops({lane}, access.predicate, {std::move(load)});
}

Block transferUnderGuards(const Value& access, const Buffer& buffer, const PackedTile& tile,
                          const std::string& pack, const Loops& loops) {
  if (tile.lane < 0)
    return inLoops({}, access.predicate, {transfer(access, buffer, access.index, 1, pack)});

  const int64_t width = tile.width(loops);
  const auto atLane = [&](const Expr& e, int64_t lane) {
    return substituteLoop(e, tile.lane, lane);
  };
  Predicate whole;
  for (const Guard& guard : access.predicate) {
    const Expr index = unmarked(guard.index);
    const int64_t step = strideAlong(index, tile.lane).value_or(0);
    if (step == 0) {
      whole.push_back(guard);
      continue;
    }
    const Expr lowest = atLane(index, step > 0 ? 0 : width - 1);
    if (!provablyNonNegative(lowest)) whole.push_back({lowest, guard.extent});
    whole.push_back({atLane(index, step > 0 ? width - 1 : 0), guard.extent});
  }
  const bool straddles = whole != access.predicate;
  const Expr base = atLane(straddles ? unmarked(access.index) : access.index, 0);
  Block wide = {
      transfer(access, buffer, base, width, pack, splitsLines(access, buffer, width, loops))};
  if (!straddles) return inLoops({}, whole, std::move(wide));
  return {{If{whole, std::move(wide), transferLanes(access, buffer, tile.lane, pack, loops)}}};
}

Block loadLoosely(Value read, const Expr& span, const Buffer& buffer, const PackedTile& tile,
                  const std::string& pack, const Loops& loops) {
  const Predicate rows = std::exchange(read.predicate, predicateFor(read.index, span));
  return inLoops({}, rows, transferUnderGuards(read, buffer, tile, pack, loops));
}

/// The compiler makes loads wait for each other to keep few guards at once. So where a tile has
/// many that only a launch's sizes decide, its holes load the last place of their axis instead.
std::optional<Block> loadClamped(const Value& read, const Buffer& buffer, const PackedTile& tile,
                                 const std::string& pack, const Loops& loops) {
  const LoopSet lane = loopSetOf(tile.laneLoops());
  if (!read.mayFillHoles || loops.iterations(tile.outer).value() < kLeastClampedLoads ||
      !loops.select(read.loops, isSerial).empty() || (loopsOf(read.predicate) & lane) != 0)
    return std::nullopt;
  Expr rest = tile.lane < 0 ? read.index : substituteLoop(read.index, tile.lane, 0);
  Predicate predicate = read.predicate;
  Code offset = Expr(0);
  for (const Guard& guard : read.predicate) {
    const bool isAlikeInBlock = loops.select(guard.index.loops(), isThread).empty();
    if (guard.extent.isConstant() || isAlikeInBlock || !loops.guardsHole(guard)) continue;
    const Expr place = makeAtom(Atom::Kind::Within, guard.index, guard.extent);
    const auto at = [&](int64_t value) {
      return substitute(rest, [&](const Atom& atom) {
        return atom == *place.asAtom() ? std::optional<Expr>(value) : std::nullopt;
      });
    };
    const Expr stride = at(1) - at(0);
    if (!stride.isUniform() || stride == 0 || at(0) + stride * place != rest) continue;
    offset = Code("{0} + clampIndex<index_t, uindex_t>({1}, {2}) * ({3})",
                  {offset, guard.index, guard.extent, stride});
    rest = at(0);
    std::erase(predicate, guard);
  }
  if (predicate == read.predicate) return std::nullopt;
  const Code load(fmt::format("load<{}>({} + ({{0}} + {{1}}))", tile.width(loops), buffer.name),
                  {offset, rest});
  return inLoops({}, predicate, {{Assign{pack, load}}});
}

}  // namespace

int denseLane(const Value& access, const Loops& loops) {
  const std::vector<int> dense =
      filtered(loops.select(access.index.loops(), isVectorize),
               [&](int loop) { return isDenseAlong(loop, access, loops); });
  return dense.empty() ? -1 : dense.back();
}

PackedTile PackedTile::of(const Value& access, const Buffer& buffer, const Loops& loops) {
  const LoopSet all = access.loops | access.index.loops() | loopSetOf(access.bound);
  int lane = -1;
  for (const int loop : loops.select(all, isVectorize)) {
    if (isDenseAlong(loop, access, loops) && isAlignedAlong(loop, access, buffer, loops))
      lane = loop;
  }
  PackedTile tile = of(loops.select(all, isRegisterTile), access.span ? access.bound[0] : lane);
  tile.isUnaligned = tile.lane != lane;
  return tile;
}

PackedTile PackedTile::of(std::vector<int> tile, int lane) {
  std::erase(tile, lane);
  return {std::move(tile), lane};
}

int64_t PackedTile::width(const Loops& loops) const {
  return loops.iterations(laneLoops()).value();
}

std::vector<int> PackedTile::laneLoops() const {
  return lane < 0 ? std::vector<int>{} : std::vector{lane};
}

std::string PackedTile::pack(const std::string& name, const Loops& loops) const {
  return subscripted(name, outer, loops);
}

std::string PackedTile::element(const std::string& name, const Loops& loops) const {
  return fmt::format("{}[{}]", pack(name, loops), lane < 0 ? "0" : loops[lane].name);
}

Declare PackedTile::declare(const std::string& name, DataType dtype, const Loops& loops) const {
  return {fmt::format("Pack<{}, {}>", storageTypeName(dtype), width(loops)), name,
          valuesOf(loops.extents(outer))};
}

std::string subscripted(std::string name, const std::vector<int>& tile, const Loops& loops) {
  for (const int loop : tile) name += "[" + loops[loop].name + "]";
  return name;
}

Block transferPack(const Value& access, const Buffer& buffer, const PackedTile& tile,
                   const std::string& pack, const Loops& loops) {
  if (access.span) return loadLoosely(access, *access.span, buffer, tile, pack, loops);
  if (auto clamped = loadClamped(access, buffer, tile, pack, loops)) return std::move(*clamped);
  const bool byOneThread =
      anyOf(access.predicate, [](const Guard& guard) { return guard.extent == 1; });
  if (access.kind == Value::Kind::Read || access.predicate.empty() || byOneThread)
    return transferUnderGuards(access, buffer, tile, pack, loops);
  Block block = {{Declare{"const auto", "packed", {}, Code("computedHere(" + pack + ")")}}};
  append(block, transferUnderGuards(access, buffer, tile, "packed", loops));
  return {{If{{}, std::move(block)}}};
}

UnalignedLoad loadUnaligned(const Value& read, const Buffer& buffer, const PackedTile& tile,
                            const std::string& name, const Loops& loops) {
  const std::string around = name + "_around";
  const std::string type = fmt::format("Unaligned<{}, {}, {}, index_t, uindex_t>", buffer.type,
                                       tile.width(loops), loops.iterations(tile.outer).value());
  const Expr which = loops.position(tile.outer);
  Block finish = {{Call{around + ".finish()"}}};
  append(finish,
         inLoops(tile.outer,
                 {{Assign{tile.pack(name, loops), Code(around + ".packs[{0}]", {which})}}}));
  return {{Declare{type, around, {}, Code("{ " + buffer.name + ", {0} }", {read.span.value()})}},
          {Call{Code(around + ".start({0}, {1}, {2})",
                     {which, substituteLoop(read.index, tile.lane, 0), read.predicate})}},
          std::move(finish)};
}

Block prefetchRows(const Value& read, const Buffer& buffer, const Loops& loops) {
  const PackedTile tile = PackedTile::of(read, buffer, loops);
  if (tile.lane < 0) return {};
  Predicate predicate = {{loops[ParallelType::ThreadX].variable, 1}};
  for (const Guard& guard : read.predicate)
    predicate.push_back({substituteLoop(guard.index, tile.lane, 0), guard.extent});
  const Code call("prefetch(" + buffer.name + " + ({0}))",
                  {substituteLoop(read.index, tile.lane, 0)});
  return inLoops(tile.outer, predicate, {{Call{call}}});
}

}  // namespace braze
