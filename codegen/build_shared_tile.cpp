#include "codegen/build_shared_tile.h"

#include <utility>

#include "codegen/tile_axes.h"
#include "csrc/base/arithmetic.h"
#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "scheduler/device_description.h"

namespace braze {
namespace {

bool selectsTile(ParallelType type) { return isSerial(type) || isAcrossBlocks(type); }
bool variesInBlock(ParallelType type) { return !selectsTile(type); }

/// A mark hides how its index splits into tile and place. Without it, a hole reads a harmless part
/// of a tile whose own loads are guarded.
Expr withoutTileMarks(const Loops& loops, const Expr& e) {
  return substitute(e, [&](const Atom& atom) -> std::optional<Expr> {
    // Where there are more threads than the tile needs, the spare ones take its first place.
    if (atom.kind == Atom::Kind::Within && atom.right == 1) return 0;
    if (atom.kind != Atom::Kind::Within || loops.select(atom.loops, selectsTile).empty())
      return std::nullopt;
    return withoutTileMarks(loops, atom.left);
  });
}

class SharedTile {
 public:
  SharedTile(ValueGraph& graph, Loops& loops, const Schedule& schedule, const SymbolicSizes& sizes,
             TensorId tensor, const std::function<ValueId(const Index&)>& valueAt)
      : graph_(graph),
        loops_(loops),
        tensor_(tensor),
        stage_(schedule.stage(tensor)),
        axes_(tileAxes(schedule, stage_)),
        logical_(logicalAxes(schedule, tensor, /*reduced=*/false)),
        shape_(pick(sizes.extents, axes_.stored)),
        dtype_(sizes.fusion[schedule.original(tensor)].dtype),
        valueAt_(valueAt) {
    for (const int axis : axes_.filling) {
      check<ScheduleError>(!isAcrossBlocks(schedule.axes()[axis].parallel),
                           "T{} is in shared memory, so one block must fill its tile", tensor);
    }
    // A tile of whole rows stays dense, so that vectors may span them.
    const bool mayPad = !axes_.stored.empty() && contains(axes_.filling, axes_.stored.back());
    strides_.resize(shape_.size());
    for (int i = count(shape_) - 1; i >= 0; --i) {
      if (mayPad && schedule.axes()[axes_.stored[i]].parallel == ParallelType::ThreadX)
        elements_ = paddedStep(elements_ * sizeOf(dtype_)) / sizeOf(dtype_);
      strides_[i] = elements_;
      elements_ *= shape_[i].value();
    }
  }

  ValueId read(const Index& index, AxisValues known) {
    for (auto& [axis, value] : known) value = withoutTileMarks(loops_, value);
    for (int i = 0; i < count(index); ++i) known[logical_[i]] = withoutTileMarks(loops_, index[i]);
    const Index tile = loops_.coordinatesOf(known, axes_.selecting);
    check<ScheduleError>(loops_.select(loopsOf(tile), variesInBlock).empty(),
                         "the threads of one block need different tiles of T{}", tensor_);
    const int buffer = bufferFor(tile);
    Value read{.kind = Value::Kind::Read, .dtype = dtype_, .which = buffer};
    Expr step = 0;
    if (stage_.buffers == 1) {
      read.after = {graph_.add(fill(buffer, tile, 0, {}, loopsOf(tile)))};
    } else {
      const std::vector<int> serial = loops_.select(loopsOf(tile), isSerial);
      check<ScheduleError>(serial.size() == 1,
                           "a circular buffer needs the tiles of T{} to follow one serial loop",
                           tensor_);
      check<ScheduleError>(!anyOf(tile, readsData),
                           "the next tile of T{} is not known ahead, since a tensor selects it",
                           tensor_);
      step = loops_[serial[0]].variable;
      read.after = fillAhead(buffer, tile, serial[0]);
    }
    const Index place = loops_.coordinatesOf(known, axes_.stored);
    read.index =
        offset(step, mapped(positions(place), [&](int i) { return within(place[i], shape_[i]); }));
    read.predicate = guardsOf(read.index);
    return graph_.add(std::move(read));
  }

 private:
  /// Different tiles of one tensor may be needed at once, so each has a buffer.
  int bufferFor(const Index& tile) {
    const auto [entry, isNew] =
        graph_.tileBuffers.try_emplace({tensor_, tile}, count(graph_.buffers));
    if (isNew) {
      graph_.buffers.push_back({.space = Buffer::Space::Shared,
                                .name = fmt::format("tile{}", graph_.tileBuffers.size() - 1),
                                .type = storageTypeName(dtype_),
                                .elementBytes = sizeOf(dtype_),
                                .elements = elements_ * stage_.buffers});
    }
    return entry->second;
  }

  Expr offset(const Expr& step, const Index& place) const {
    return mod(step, stage_.buffers) * elements_ + offsetOf(place, strides_);
  }

  std::vector<ValueId> fillAhead(int buffer, const Index& tile, int loop) {
    const auto tileAt = [&](const Expr& step) {
      return mapped(tile, [&](const Expr& e) { return substituteLoop(e, loop, step); });
    };
    const int lead = stage_.buffers - 1;
    std::vector<int> prologue;
    if (lead > 1) prologue = {loops_.sequential(ParallelType::Serial, lead, loopsOf(tile))};
    const Expr first = loops_.position(prologue);
    const Expr next = loops_[loop].variable + lead;
    Value start = fill(buffer, tileAt(first), first, prologue, loopsOf(tile) | first.loops());
    start.fill = Value::Fill::BeforeLoop;
    start.loops = loopBit(loop);
    Value ahead = fill(buffer, tileAt(next), next, {}, loopsOf(tile));
    ahead.fill = Value::Fill::Ahead;
    return {graph_.add(std::move(start)), graph_.add(std::move(ahead))};
  }

  Value fill(int buffer, const Index& tile, const Expr& step, const std::vector<int>& around,
             LoopSet inUse) {
    AxisValues given;
    for (int i = 0; i < count(tile); ++i) given[axes_.selecting[i]] = tile[i];
    Nest nest = loops_.bind(axes_.filling, inUse, std::move(given));
    // The whole tile is written, holes too, so only the guards that keep it in its buffer apply.
    const Index index = loops_.indexOf(nest, logical_);
    Nest storing = loops_.bind(axes_.filling, inUse);
    const Index place = loops_.indexOf(storing, axes_.stored);
    for (int i = 0; i < count(place); ++i) {
      if (const auto guard = guardFor(place[i], shape_[i])) addUnique(storing.predicate, *guard);
    }
    storing.loops.insert(storing.loops.begin(), around.begin(), around.end());
    Value write = makeWrite(loops_, storing, loops_.parallel(isThread), valueAt_(index));
    write.dtype = dtype_;
    write.which = buffer;
    write.index = offset(step, place);
    return write;
  }

  ValueGraph& graph_;
  Loops& loops_;
  TensorId tensor_;
  const Stage& stage_;
  TileAxes axes_;
  std::vector<int> logical_;
  Shape shape_;
  Shape strides_;
  int64_t elements_ = 1;  ///< of one tile, with its padding
  DataType dtype_;
  const std::function<ValueId(const Index&)>& valueAt_;
};

}  // namespace

ValueId buildSharedRead(ValueGraph& graph, Loops& loops, const Schedule& schedule,
                        const SymbolicSizes& sizes, TensorId tensor, const Index& index,
                        const AxisValues& alike,
                        const std::function<ValueId(const Index&)>& valueAt) {
  AxisValues known;
  for (const auto& [axis, value] : alike) {
    if (const int own = counterpartOf(schedule, axis, tensor); own >= 0) known[own] = value;
  }
  return SharedTile(graph, loops, schedule, sizes, tensor, valueAt).read(index, std::move(known));
}

Value makeWrite(const Loops& loops, const Nest& nest, const std::vector<int>& parallel,
                ValueId value) {
  Value write{.kind = Value::Kind::Write,
              .operands = {value},
              .predicate = nest.predicate,
              .bound = nest.loops};
  for (const int loop : parallel) {
    if (contains(nest.loops, loop)) continue;
    write.predicate.push_back({loops[loop].variable, 1});
    write.bound.push_back(loop);
  }
  return write;
}

}  // namespace braze
