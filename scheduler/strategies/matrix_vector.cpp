// Products of few rows, as in decoding, which are bound by reading the matrices. A thread
// multiplies its part of some of their rows with all the vectors, and starts those loads before any
// norm.
#include <algorithm>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "scheduler/limits.h"
#include "scheduler/strategies/strategy.h"

namespace braze {
namespace {

constexpr int64_t kThreads = 128;
/// Of the matrices, by one thread at a time.
constexpr int64_t kLoads = 8;
constexpr int64_t kMostSums = 32;

int matrixSide(const Work& work) {
  const auto rows = [&](int side) { return work.domain.elements(work.products[0].freeDims(side)); };
  return rows(0) > rows(1) ? 0 : 1;
}

/// Leaves registers for all loads of a step. Unless it is told so, the compiler saves registers by
/// making each load wait for the use of the last.
int residentBlocks(const Problem& problem, const Tiling& tiling) {
  constexpr int64_t kOtherRegisters = 32;
  const int64_t matrixRows = tiling.bands[1].unroll * count(problem.work.products);
  const int64_t vectors = tiling.bands[2].unroll;
  const int64_t loads = tiling.bands[0].unroll * (matrixRows + vectors * problem.work.passes());
  const int64_t registers = kOtherRegisters + 4 * loads + matrixRows * vectors;
  return problem.device.residentBlocks(tiling.threads(), registers);
}

}  // namespace

bool isMatrixVector(const Problem& problem) {
  const Work& work = problem.work;
  if (work.products.empty() || work.reducesRows()) return false;
  const Contraction& product = work.products[0];
  const int matrix = matrixSide(work);
  const DimSet rows = product.freeDims(matrix);
  const int64_t vectors = work.domain.elements(product.freeDims(1 - matrix));
  const auto isAsLarge = [&](const Access& access) {
    return access.writes && (access.dims & rows) != 0 && (access.dims & problem.columns()) != 0;
  };
  return product.depthDims() == problem.columns() && vectors <= kMaxVectors &&
         ceilPowerOfTwo(vectors) * count(work.products) <= kMostSums &&
         std::min(work.domain.elements(rows), work.domain.elements(problem.columns())) >=
             kLeastMatrixSide &&
         work.strideOf(product, matrix, problem.columns()) == 1 && !anyOf(work.accesses, isAsLarge);
}

Proposals matrixVector(const Problem& problem) {
  if (!isMatrixVector(problem))
    return decline("the kernel multiplies no large matrix with few vectors");
  const Work& work = problem.work;
  Band vectors = problem.band(work.products[0].freeDims(1 - matrixSide(work)), INT64_MAX);
  vectors.unroll = vectors.extent;
  Band rows = problem.band(problem.rows() & ~vectors.dims);
  Band depth = problem.vectorized(problem.band(problem.columns()))[0];
  depth.blocks = 1;
  const int64_t packs = ceilDiv(depth.extent, depth.vector);
  const int64_t products = count(work.products);
  // With fewer rows, a thread loads more of the vectors than of the matrices. With more, there are
  // too few threads.
  const int64_t leastRows = ceilDiv(vectors.unroll, products);
  const int64_t mostRows = std::min(2 * vectors.unroll, kMostSums / vectors.unroll) / products;

  Proposals proposals;
  for (const int64_t across :
       powersOfTwo(std::clamp<int64_t>(packs / 2, kWarpSize, kThreads), 2 * kThreads, packs / 2)) {
    depth.threads = across;
    rows.threads = std::max<int64_t>(1, kThreads / across);
    const int64_t loads = ceilDiv(packs, across);
    for (const int64_t unroll :
         powersOfTwo(leastRows, std::max(mostRows, ceilPowerOfTwo(leastRows)))) {
      rows.unroll = unroll;
      const bool isHeld = loads * unroll * products <= kLoads;
      depth.unroll = isHeld ? loads : ceilDiv(kLoads, unroll * products);
      Tiling tiling{"matrix_vector", {depth, rows, vectors}};
      tiling.residentBlocks = residentBlocks(problem, tiling);
      tiling.loadsEarly = isHeld && work.passes() > 1;
      proposals.tilings.push_back(tiling);
    }
  }
  return proposals;
}

}  // namespace braze
