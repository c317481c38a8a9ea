#include "codegen/build_product.h"

#include <algorithm>
#include <utility>

#include "csrc/analysis/products.h"
#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "scheduler/limits.h"
#include "scheduler/product_tiling.h"

namespace braze {
namespace {

using enum ParallelType;

constexpr int64_t kElementBytes = 2;
constexpr int64_t kElementsPerCopy = kMaxAlignment / kElementBytes;

bool isInBlock(ParallelType type) { return isRegisterTile(type) || isThread(type); }

/// One axis of the result, as the block's tile and the place in it.
struct TileIndex {
  Expr first;
  Expr place;
  int64_t extent;
};

TileIndex splitIndex(const Expr& marked, const Loops& loops) {
  const Expr index = unmarked(marked);
  std::vector<int> order = loops.select(index.loops(), isInBlock);
  const auto stride = [&](int loop) { return strideAlong(index, loop).value_or(0); };
  std::sort(order.begin(), order.end(), [&](int a, int b) { return stride(a) > stride(b); });
  const Expr place = loops.position(order);
  const TileIndex tile{index - place, place, loops.iterations(order).value()};
  check<ScheduleError>(
      loops.select(tile.first.loops(), isInBlock).empty() && tile.extent % kTileDepth == 0,
      "tensor cores need each block to take a multiple of {} neighbouring rows and columns",
      kTileDepth);
  return tile;
}

class ProductBuilder {
 public:
  ProductBuilder(const ValueGraph& graph, Loops& loops, const SymbolicSizes& sizes,
                 const MatrixProduct& product, Index index)
      : graph_(graph),
        loops_(loops),
        sizes_(sizes),
        product_(product),
        logical_(sizes.fusion[product.sum].logical),
        index_(std::move(index)) {
    if ((index_[product_.freeAxes[0]].loops() & loops[ThreadX].variable.loops()) != 0) {
      std::swap(product_.factors[0], product_.factors[1]);
      std::swap(product_.freeAxes[0], product_.freeAxes[1]);
    }
  }

  TileProduct run(const Stage& stage, const std::function<ValueId(TensorId, const Index&)>& read) {
    const TileIndex rows = splitIndex(index_[product_.freeAxes[0]], loops_);
    const TileIndex columns = splitIndex(index_[product_.freeAxes[1]], loops_);
    TileProduct result{stage.tensorCores,
                       stage.stages,
                       {factor(0, rows, read), factor(1, columns, read)},
                       logical_[product_.depthAxis].extent};
    const int64_t run = strideAlong(columns.place, static_cast<int>(ThreadX)).value_or(0);
    result.element = elementOf(rows.place, columns.place, run);
    result.factors[1].interleaved = run == kElementsPerCopy;
    check<ScheduleError>(!result.factors[1].interleaved || !result.factors[1].isTransposed(),
                         "vectors of 8 sums need a second factor that is dense along the depth");
    if (stage.tensorCores != TensorCores::Warpgroup) return result;

    check<ScheduleError>(sizes_.valueOf(loops_[ThreadZ].extent) % kWarpsInGroup == 0 &&
                             contains(std::array{64, 128, 256}, columns.extent),
                         "warpgroups have 4 warps, and take 64, 128 or 256 columns");
    for (FactorTile& tile : result.factors) tile.map = mapOf(tile, result.depth);
    return result;
  }

 private:
  /// An instruction gives each warp 16 rows. Of each 8 columns, a lane has a pair in two rows.
  std::array<Expr, 2> elementOf(const Expr& row, const Expr& column, int64_t run) const {
    const Expr ownRow = row - loops_[ThreadY].variable - 16 * loops_[ThreadZ].variable;
    const Expr ownColumn = column - run * loops_[ThreadX].variable;
    const bool fits = loops_[ThreadX].extent == kLanesAlongColumns &&
                      loops_[ThreadY].extent == kLanesAlongRows &&
                      (run == 2 || run == kElementsPerCopy) &&
                      loops_.select(ownRow.loops() | ownColumn.loops(), isThread).empty() &&
                      (ownRow.loops() & ownColumn.loops()) == 0;
    check<ScheduleError>(fits,
                         "tensor cores need the rows split into ThreadZ, 2 in registers and 8 on "
                         "ThreadY, and the columns into 4 on ThreadX and 2 or 8 in registers");
    const Expr pair = floorDiv(ownColumn, Expr(4 * run)) * (run / 2) +
                      floorDiv(mod(ownColumn, Expr(run)), Expr(2));
    return {floorDiv(ownRow, 16 * loops_[ThreadZ].extent),
            4 * pair + 2 * mod(floorDiv(ownRow, Expr(8)), Expr(2)) + mod(ownColumn, Expr(2))};
  }

  /// Reads the factor at a free row and depth, and takes the strides from the address.
  FactorTile factor(int side, const TileIndex& tile,
                    const std::function<ValueId(TensorId, const Index&)>& read) {
    const Expr& extent = logical_[product_.freeAxes[side]].extent;
    const int row = loops_.sequential(Serial, extent, loopsOf(index_));
    const int depth = loops_.sequential(Serial, logical_[product_.depthAxis].extent,
                                        loopsOf(index_) | loopBit(row));
    Index index = index_;
    index[product_.freeAxes[side]] = loops_[row].variable;
    index[product_.depthAxis] = loops_[depth].variable;
    const Value& value = graph_[read(product_.factors[side], index)];
    const auto at = [&](int64_t i, int64_t k) {
      return substituteLoop(substituteLoop(value.index, row, i), depth, k);
    };
    const Expr base = at(0, 0);
    const FactorTile result{value.which, base,       at(1, 0) - base, at(0, 1) - base,
                            extent,      tile.first, tile.extent};
    const bool isStrided = value.kind == Value::Kind::Read && value.after.empty() &&
                           loops_.select(base.loops(), isInBlock).empty() &&
                           result.rowStride.isUniform() && result.depthStride.isUniform() &&
                           value.index == base + loops_[row].variable * result.rowStride +
                                              loops_[depth].variable * result.depthStride;
    check<ScheduleError>(isStrided && isAligned(result, loops_[depth].extent),
                         "tensor cores need T{} to be an input in whole vectors of {} bytes",
                         product_.factors[side], kMaxAlignment);
    return result;
  }

  bool isAligned(const FactorTile& tile, const Expr& depth) const {
    const bool transposed = tile.isTransposed();
    const Expr base = substitute(tile.base, [&](const Atom& atom) -> std::optional<Expr> {
      if (atom.kind != Atom::Kind::Symbol) return std::nullopt;
      return sizes_.values[atom.id];
    });
    const int64_t lineStride = sizes_.valueOf(transposed ? tile.depthStride : tile.rowStride);
    return graph_.buffers[tile.buffer].alignment == kMaxAlignment &&
           (!transposed || tile.rowStride == 1) && lineStride > 0 &&
           lineStride % kElementsPerCopy == 0 && knownDivisor(base) % kElementsPerCopy == 0 &&
           sizes_.valueOf(transposed ? tile.extent : depth) % kElementsPerCopy == 0;
  }

  TensorMap mapOf(const FactorTile& tile, const Expr& depth) const {
    const int64_t rows = sizes_.valueOf(tile.extent);
    const int64_t depths = sizes_.valueOf(depth);
    const int64_t rowBytes = sizes_.valueOf(tile.rowStride) * kElementBytes;
    check<ScheduleError>(tile.base.isUniform() && tile.rows <= kMaxRowsInBox &&
                             std::max(rows, depths) <= kMaxMappedExtent &&
                             (!tile.interleaved || rows % kInterleavedRows == 0),
                         "the copy engine takes up to {} rows of one matrix, and for vectors of 8 "
                         "sums a multiple of {} columns",
                         kMaxRowsInBox, kInterleavedRows);
    TensorMap map{.input = graph_.buffers[tile.buffer].index,
                  .byteOffset = sizes_.valueOf(tile.base) * kElementBytes};
    const TensorMap::Axis alongDepth{depths, sizes_.valueOf(tile.depthStride) * kElementBytes,
                                     kTileDepth};
    if (tile.isTransposed()) {
      map.axes = {{rows, rowBytes, kTileDepth}, alongDepth};
    } else if (tile.interleaved) {
      map.axes = {
          alongDepth,
          {2, rowBytes, 2},
          {4, 8 * rowBytes, 4},
          {4, 2 * rowBytes, 4},
          {rows / kInterleavedRows, kInterleavedRows * rowBytes, tile.rows / kInterleavedRows}};
    } else {
      map.axes = {alongDepth, {rows, rowBytes, tile.rows}};
    }
    return map;
  }

  const ValueGraph& graph_;
  Loops& loops_;
  const SymbolicSizes& sizes_;
  MatrixProduct product_;
  const std::vector<IterDomain>& logical_;
  Index index_;  ///< of the sum, with 0 for its depth
};

}  // namespace

ValueId buildProduct(ValueGraph& graph, Loops& loops, const Schedule& schedule,
                     const SymbolicSizes& sizes, TensorId sum, const Index& index,
                     const std::function<ValueId(TensorId, const Index&)>& read) {
  const Fusion& fusion = schedule.fusion();
  const std::optional<MatrixProduct> product = matchProduct(fusion, sum);
  if (!product || !suitsTensorCores(fusion, *product))
    fail<ScheduleError>("T{} is no product of two matrices of one half type", sum);
  check<ScheduleError>(loops.select(loopsOf(index), isSerial).size() <= 1,
                       "the tiles of T{} can follow one serial loop", sum);
  graph.products.push_back(
      ProductBuilder(graph, loops, sizes, *product, interleave(fusion[sum], index, {0}))
          .run(schedule.stage(sum), read));
  return graph.add({.kind = Value::Kind::Product,
                    .dtype = DataType::Float32,
                    .which = count(graph.products) - 1,
                    .loops = loopsOf(index)});
}

}  // namespace braze
