// A matrix product on tensor cores, as the value graph holds it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "codegen/tensor_map.h"
#include "csrc/ir/expr.h"
#include "scheduler/schedule.h"

namespace braze {

/// The rows of one factor that a block multiplies. Element (row, depth) of the factor is at
/// `base + row * rowStride + depth * depthStride` in its buffer.
struct FactorTile {
  int buffer;
  Expr base;
  Expr rowStride;
  Expr depthStride;
  Expr extent;    ///< of all rows
  Expr firstRow;  ///< of this block
  int64_t rows;
  /// The tile holds each 32 rows in the order that gives a lane 8 neighbouring sums.
  bool interleaved = false;
  std::optional<TensorMap> map;  ///< if the copy engine fills it

  [[nodiscard]] bool isTransposed() const { return depthStride != 1; }
};

struct TileProduct {
  TensorCores cores;
  int stages;
  std::array<FactorTile, 2> factors;  ///< those of the result's rows and of its columns
  Expr depth;
  /// Where the current element is in a thread's two-dimensional array of sums.
  std::array<Expr, 2> element;
};

}  // namespace braze
