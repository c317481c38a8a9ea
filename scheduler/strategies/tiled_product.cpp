// One matrix product with any pointwise epilogue: each block takes a tile of the result, and its
// factors pass through shared memory, to tensor cores or to the threads' registers.
#include <algorithm>
#include <array>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "scheduler/limits.h"
#include "scheduler/product_tiling.h"
#include "scheduler/strategies/strategy.h"

namespace braze {
namespace {

constexpr int64_t kLeastSide = 16;
constexpr int64_t kVector = 8;
/// Blocks that hold their columns come in whole rows of tiles, which may leave this many unused.
constexpr int64_t kMaxHeldColumnTiles = 12;

struct TileShape {
  TensorCores cores;
  int64_t rows;
  int64_t columns;
  int64_t warps;
  int stages;
  int residentBlocks;
};

constexpr std::array kTileShapes = {TileShape{TensorCores::Warp, 128, 128, 4, 3, 2},
                                    TileShape{TensorCores::Warp, 128, 64, 8, 2, 3},
                                    TileShape{TensorCores::Warp, 64, 64, 4, 3, 4},
                                    TileShape{TensorCores::Warpgroup, 128, 128, 8, 3, 2},
                                    TileShape{TensorCores::Warpgroup, 128, 256, 8, 4, 1},
                                    TileShape{TensorCores::Warpgroup, 256, 128, 16, 4, 1},
                                    TileShape{TensorCores::Warpgroup, 128, 64, 8, 3, 3},
                                    TileShape{TensorCores::Warpgroup, 64, 128, 4, 3, 4},
                                    TileShape{TensorCores::Warpgroup, 64, 64, 4, 3, 4}};

class ProductProposer {
 public:
  explicit ProductProposer(const Problem& problem)
      : problem_(problem), work_(problem.work), product_(work_.products[0]) {
    const int64_t inner = dimsIn(product_.freeDims(0)).back();
    columnSide_ =
        anyOf(work_.accesses,
              [&](const Access& access) { return access.writes && access.strides[inner] == 1; })
            ? 0
            : 1;
    const DimSet columns = product_.freeDims(columnSide_);
    const DimSet rows = product_.freeDims(1 - columnSide_);
    bands_ = {problem.band(columns), problem.band(rows),
              problem.band(problem.rows() & ~columns & ~rows)};
  }

  Proposals run() && {
    if (std::min(bands_[0].extent, bands_[1].extent) < kLeastSide ||
        work_.domain.elements(product_.depthDims()) < kLeastSide)
      return decline("the product is too thin to tile");
    for (const int64_t unroll : {1, 2}) proposeRegisterTile(unroll);
    if (product_.suitsTensorCores && isCopyable(0) && isCopyable(1)) {
      for (const TileShape& shape : kTileShapes) proposeTensorCores(shape);
    }
    return std::move(proposals_);
  }

 private:
  [[nodiscard]] bool isDenseAlongDepth(int side) const {
    return work_.strideOf(product_, side, product_.depthDims()) == 1;
  }

  /// Whether the factor is a strided matrix in whole, aligned vectors.
  [[nodiscard]] bool isCopyable(int side) const {
    const DimSet free = product_.freeDims(side);
    const DimSet dense = isDenseAlongDepth(side) ? product_.depthDims() : free;
    const int64_t lineStride =
        work_.strideOf(product_, side, (free | product_.depthDims()) & ~dense);
    if (work_.strideOf(product_, side, dense) != 1 || lineStride <= 0) return false;
    const Access& access = work_.accesses[product_.accesses[side]];
    return access.alignment == kMaxAlignment && lineStride % kVector == 0 &&
           work_.domain.elements(dense) % kVector == 0 &&
           allOf(dimsIn(bands_[2].dims), [&](int dim) {
             return access.strides[dim] != Access::kIrregular && access.strides[dim] % kVector == 0;
           });
  }

  void proposeRegisterTile(int64_t unroll) {
    constexpr int64_t kThreads = 16;
    constexpr int64_t kDepth = 16;
    if (product_.sharesFactors || (unroll > 1 && product_.elementBytes == 8)) return;
    Tiling tiling{"block_gemm", bands_, 2};
    for (const int band : {0, 1})
      tiling.bands[band] = {bands_[band].dims, bands_[band].extent, 4, kThreads, unroll};
    const bool hasSteps = work_.domain.elements(product_.depthDims()) > kDepth;
    tiling.product = {.stages = hasSteps ? 2 : 1, .depth = kDepth};
    proposals_.tilings.push_back(std::move(tiling));
  }

  void proposeTensorCores(const TileShape& shape) {
    const bool usesEngine = shape.cores == TensorCores::Warpgroup;
    if (!hasTensorCores(problem_.device, shape.cores)) return;
    if (usesEngine && (bands_[2].dims != 0 ||
                       std::max({bands_[0].extent, bands_[1].extent,
                                 work_.domain.elements(product_.depthDims())}) > kMaxMappedExtent))
      return;
    const bool interleaves =
        isDenseAlongDepth(columnSide_) &&
        (!usesEngine || work_.domain.elements(bands_[0].dims) % kInterleavedRows == 0);
    const int64_t vector = interleaves ? kVector : 2;
    const int64_t down = kLanesAlongRows * shape.warps;
    Tiling tiling{usesEngine ? "wgmma" : "mma", bands_, shape.residentBlocks};
    tiling.bands[0] = {bands_[0].dims, bands_[0].extent, vector, kLanesAlongColumns,
                       shape.columns / (vector * kLanesAlongColumns)};
    tiling.bands[1] = {bands_[1].dims, bands_[1].extent, 1, down, shape.rows / down};
    tiling.product = {shape.cores, shape.stages, kTileDepth};
    proposals_.tilings.push_back(tiling);
    tiling.product->blocks = int64_t{shape.residentBlocks} * problem_.device.multiprocessors;
    if (tiling.blocks() <= tiling.product->blocks) return;
    const int64_t across = tiling.bands[0].clusters();
    tiling.product->holdsColumns =
        problem_.sizes == Sizes::Exact && bands_[2].dims == 0 &&
        bands_[1].extent >= bands_[0].extent &&
        across <= std::min(kMaxHeldColumnTiles, tiling.product->blocks) &&
        work_.domain.elements(product_.depthDims()) <= shape.stages * kTileDepth;
    if (tiling.product->holdsColumns) tiling.product->blocks -= tiling.product->blocks % across;
    proposals_.tilings.push_back(tiling);
  }

  const Problem& problem_;
  const Work& work_;
  const Contraction& product_;
  int columnSide_;  ///< the factor whose rows run along the result's memory
  std::vector<Band> bands_;
  Proposals proposals_{.declined = "the factors have other uses"};
};

}  // namespace

Proposals tiledProduct(const Problem& problem) {
  const Work& work = problem.work;
  if (work.products.size() != 1 || work.collectives.size() != 1 ||
      work.products[0].depthDims() != problem.columns() || work.products[0].freeDims(0) == 0 ||
      work.products[0].freeDims(1) == 0 || work.collectives[0].kept != problem.rows())
    return decline("the kernel's reductions are not one product of two matrices");
  const auto isPartial = [&](const Access& access) {
    return access.writes && access.dims != problem.rows();
  };
  if (work.domain.dimsWith(Dim::Role::Nested) != 0 || anyOf(work.accesses, isPartial))
    return decline("the epilogue is not pointwise");
  return ProductProposer(problem).run();
}

}  // namespace braze
