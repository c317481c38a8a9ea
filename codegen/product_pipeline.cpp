#include "codegen/product_pipeline.h"

#include <fmt/core.h>

#include <utility>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "scheduler/limits.h"

namespace braze {
namespace {

using enum ParallelType;

/// The rows and the depth of a warp's part of one instruction.
constexpr int64_t kFragment = 16;
constexpr int64_t kCopiesPerLine = 8;
/// The swizzle repeats after this many bytes.
constexpr int kTileAlignment = 1024;

Statement call(std::string pattern, std::vector<Code> arguments = {}) {
  return {Call{Code(std::move(pattern), std::move(arguments))}};
}

/// Line `8 * pair + 2 * lane + i` of each 32 holds row `8 * lane + 2 * pair + i`.
Expr interleavedRow(const Expr& line) {
  const Index digits = delinearize(line, {1, 4, 4, 2});
  return kInterleavedRows * digits[0] + 8 * digits[2] + 2 * digits[1] + digits[3];
}

class Pipeline {
 public:
  Pipeline(const Value& value, const TileProduct& product, std::string name, Loops& loops,
           Kernel& kernel)
      : product_(product),
        name_(std::move(name)),
        loops_(loops),
        kernel_(kernel),
        inUse_(value.loops),
        tileLoop_(loops.select(value.loops, isSerial)),
        steps_(ceilDiv(product.depth, Expr(kTileDepth))),
        thread_(loops[Loops::kThreadIndex].variable),
        warps_(loops[ThreadZ].extent.value()),
        bands_(product.factors[0].rows / (kFragment * warps_)) {
    for (const int side : {0, 1}) {
      const FactorTile& tile = product.factors[side];
      Buffer buffer = kernel.buffers[tile.buffer];
      buffer.space = Buffer::Space::Shared;
      buffer.name = tiles_[side] = name_ + (side == 0 ? "_rows" : "_columns");
      buffer.alignment = kTileAlignment;
      buffer.elements = (isHeld(side) ? steps_.value() : product.stages) * tile.rows * kTileDepth;
      kernel.buffers.push_back(std::move(buffer));
      if (!tile.map) continue;
      maps_[side] = fmt::format("map{}", kernel.tensorMaps.size());
      kernel.tensorMaps.push_back(*tile.map);
    }
  }

  Block run() && {
    const int lead = loop(Serial, product_.stages - 1);
    const int depth = loop(Serial, steps_);
    const Expr step = loops_.position(tileLoop_) * steps_ + loops_[depth].variable;
    Block block = {{Declare{"float", name_, {bands_, product_.factors[1].rows / 2}, Code("{}")}}};
    append(block, product_.cores == TensorCores::Warp ? inWarps(lead, depth, step)
                                                      : inWarpgroups(lead, depth, step));
    return block;
  }

 private:
  int loop(ParallelType type, const Expr& extent) {
    const int chosen = loops_.sequential(type, extent, inUse_);
    inUse_ |= loopBit(chosen);
    return chosen;
  }

  /// Each thread waits for its own copies. After the barrier all have come, and the stage that was
  /// multiplied last is free.
  Block inWarps(int lead, int depth, const Expr& step) {
    Block block = beforeFirstTile(inLoops({lead}, copyByThreads(loops_[lead].variable)));
    Block body = {call(fmt::format("awaitCopies<{}>()", product_.stages - 2)), {Barrier::Block}};
    append(body, copyByThreads(step + (product_.stages - 1)));
    append(body, multiplyFragments(step));
    append(block, inLoops({depth}, std::move(body)));
    return block;
  }

  /// The products of one step run while those of the step before are awaited, whose stage is then
  /// free.
  Block inWarpgroups(int lead, int depth, const Expr& step) {
    kernel_.buffers.push_back({.space = Buffer::Space::Shared,
                               .name = name_ + "_arrivals",
                               .type = "Arrival",
                               .elementBytes = 8,
                               .elements = product_.stages});
    Block start = {call(fmt::format("startArrivals<{}>({}_arrivals)", product_.stages, name_))};
    append(start, inLoops({lead}, copyByEngine(loops_[lead].variable)));
    Block block = beforeFirstTile({inFirstThread(std::move(start)), {Barrier::Block}});

    Block body = {call("awaitArrival({0}, {1})", {arrival(step), floorDiv(step, product_.stages)}),
                  call("startProducts()")};
    append(body, multiplyStage(step));
    append(body, Block{call("commitProducts()"),
                       {Barrier::Block},
                       inFirstThread(copyByEngine(step + (product_.stages - 1)))});
    append(block, inLoops({depth}, std::move(body)));
    block.push_back(call(fmt::format("awaitProducts({})", name_)));
    return block;
  }

  Block beforeFirstTile(Block body) const {
    if (tileLoop_.empty()) return body;
    return {{If{{{loops_.position(tileLoop_), 1}}, std::move(body)}}};
  }
  Statement inFirstThread(Block body) const { return {If{{{thread_, 1}}, std::move(body)}}; }
  Statement ifExists(const Expr& step, Block body) const {
    return {If{{{step, loops_.iterations(tileLoop_) * steps_}}, std::move(body)}};
  }

  /// Whether all the block's tiles share the factor, and it is so shallow that it is copied once.
  bool isHeld(int side) const {
    const FactorTile& tile = product_.factors[side];
    const LoopSet tiles = loopSetOf(tileLoop_);
    const auto stays = [&](const Expr& e) {
      return (withoutMarksOver(tiles, e).loops() & tiles) == 0;
    };
    return tiles != 0 && steps_.isConstant() && steps_.value() <= product_.stages &&
           stays(tile.base) && stays(tile.firstRow);
  }
  Predicate isCopied(int side, const Expr& step) const {
    return isHeld(side) ? predicateFor(step, steps_) : Predicate{};
  }

  /// Steps are counted through all the block's tiles.
  Expr atStep(const Expr& e, const Expr& step) const {
    if (tileLoop_.empty()) return e;
    return substituteLoop(e, tileLoop_[0],
                          within(floorDiv(step, steps_), loops_.iterations(tileLoop_)));
  }
  Expr firstDepth(const Expr& step) const {
    return kTileDepth * (tileLoop_.empty() ? step : mod(step, steps_));
  }

  Code stage(int side, const Expr& step, int64_t row = 0) const {
    const Expr stages = isHeld(side) ? steps_ : product_.stages;
    const Expr rows = mod(step, stages) * product_.factors[side].rows + row;
    return {tiles_[side] + " + ({0})", {rows * kTileDepth}};
  }
  Code arrival(const Expr& step) const {
    return {name_ + "_arrivals + ({0})", {mod(step, product_.stages)}};
  }

  Block copyByThreads(const Expr& step) {
    const int64_t threads = loops_[Loops::kThreadIndex].extent.value();
    Block copies;
    for (const int side : {0, 1}) {
      const FactorTile& tile = product_.factors[side];
      check<ScheduleError>(tile.rows * kCopiesPerLine % threads == 0,
                           "{} threads cannot share out a tile of {} rows", threads, tile.rows);
      const int round = loops_.sequential(Unroll, tile.rows * kCopiesPerLine / threads, inUse_);
      const Expr copy = loops_[round].variable * threads + thread_;
      const Expr line = floorDiv(copy, kCopiesPerLine);
      const Expr inLine = mod(copy, kCopiesPerLine) * (kTileDepth / kCopiesPerLine);
      const Expr row = tile.isTransposed() ? floorDiv(line, kTileDepth) * kTileDepth + inLine
                       : tile.interleaved  ? interleavedRow(line)
                                           : line;
      const Expr depth = tile.isTransposed() ? mod(line, kTileDepth) : inLine;
      const Expr offset = atStep(tile.base, step) +
                          within(atStep(tile.firstRow, step) + row, tile.extent) * tile.rowStride +
                          within(firstDepth(step) + depth, product_.depth) * tile.depthStride;
      const std::string& source = kernel_.buffers[tile.buffer].name;
      append(copies, inLoops({round}, isCopied(side, step),
                             {call("copyAsync({0}, {1}, " + source + " + ({2}), {3})",
                                   {stage(side, step), copy * (kTileDepth / kCopiesPerLine), offset,
                                    guardsOf(offset)})}));
    }
    return {ifExists(step, std::move(copies)), call("commitCopies()")};
  }

  Block copyByEngine(const Expr& step) const {
    const auto bytes = [&](int side) {
      const Expr all = product_.factors[side].rows * kTileDepth * 2;
      return isHeld(side) ? Code("({0} ? {1} : 0)", {isCopied(side, step), all}) : Code(all);
    };
    Block copies = {call("expectBytes({0}, {1} + {2})", {arrival(step), bytes(0), bytes(1)})};
    for (const int side : {0, 1})
      append(copies, inLoops({}, isCopied(side, step), copyFactorByEngine(side, step)));
    return {ifExists(step, std::move(copies))};
  }

  Block copyFactorByEngine(int side, const Expr& step) const {
    const FactorTile& tile = product_.factors[side];
    const Expr first = atStep(tile.firstRow, step);
    const auto copy = [&](int64_t row, const Expr& inner, const Expr& outer) {
      return call(fmt::format("copyTile<{}>({{0}}, {}, {{1}}, {{2}}, {{3}})",
                              tile.map.value().axes.size(), maps_[side]),
                  {stage(side, step, row), arrival(step), inner, outer});
    };
    if (!tile.isTransposed())
      return {copy(0, firstDepth(step), floorDiv(first, tile.interleaved ? kInterleavedRows : 1))};
    Block copies;
    for (int64_t row = 0; row < tile.rows; row += kTileDepth)
      copies.push_back(copy(row, first + row, firstDepth(step)));
    return copies;
  }

  Block multiplyFragments(const Expr& step) {
    const int slice = loop(Unroll, kTileDepth / kFragment);
    const int band = loop(Unroll, bands_);
    const int column = loop(Unroll, product_.factors[1].rows / kFragment);
    const auto load = [&](int side, const Expr& fragment) {
      return Code(fmt::format("loadFragment<{}>({{0}}, {{1}}, {{2}})",
                              product_.factors[side].isTransposed()),
                  {stage(side, step), fragment * kFragment, loops_[slice].variable * kFragment});
    };
    const std::string type =
        fmt::format("Fragment<{}>", kernel_.buffers[product_.factors[0].buffer].type);
    const Code rows("rows[{0}]", {loops_[band].variable});

    Block columns = {{Declare{"const " + type, "columns", {}, load(1, loops_[column].variable)}}};
    append(columns,
           inLoops({band}, {call("multiplyInWarp(" + name_ + "[{0}] + {1}, {2}, columns)",
                                 {loops_[band].variable, 8 * loops_[column].variable, rows})}));
    Block body = {{Declare{type, "rows", {bands_}}}};
    const Expr fragment = loops_[band].variable * warps_ + loops_[ThreadZ].variable;
    append(body, inLoops({band}, {{Assign{rows, load(0, fragment)}}}));
    append(body, inLoops({column}, std::move(columns)));
    return inLoops({slice}, std::move(body));
  }

  Block multiplyStage(const Expr& step) {
    const int slice = loop(Unroll, kTileDepth / kFragment);
    const int band = loop(Unroll, bands_);
    const Expr firstWarp = floorDiv(loops_[ThreadZ].variable, kWarpsInGroup) * kWarpsInGroup;
    return inLoops(
        {slice, band},
        {call(fmt::format("multiplyInWarpgroup<{}, {}>({}[{{0}}], {{1}}, {{2}}, {{3}}, {{4}})",
                          product_.factors[0].isTransposed(), product_.factors[1].isTransposed(),
                          name_),
              {loops_[band].variable, stage(0, step), stage(1, step),
               (loops_[band].variable * warps_ + firstWarp) * kFragment,
               loops_[slice].variable * kFragment})});
  }

  const TileProduct& product_;
  std::string name_;
  Loops& loops_;
  Kernel& kernel_;
  LoopSet inUse_;
  std::vector<int> tileLoop_;  ///< none or one
  Expr steps_;                 ///< along the depth
  Expr thread_;
  int64_t warps_;
  int64_t bands_;  ///< how many times each warp takes 16 rows
  std::array<std::string, 2> tiles_;
  std::array<std::string, 2> maps_;
};

}  // namespace

Block multiplyTiles(const Value& value, const TileProduct& product, const std::string& name,
                    Loops& loops, Kernel& kernel) {
  return Pipeline(value, product, name, loops, kernel).run();
}

}  // namespace braze
