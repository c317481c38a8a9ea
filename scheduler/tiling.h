// What a strategy decides: how the dimensions of a Domain are dealt out to blocks, threads and
// registers. One Tiling gives the loops of every output and reduction.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "scheduler/schedule.h"
#include "scheduler/work.h"

namespace braze {

/// Dimensions that are merged into one axis, which is then split by these factors, innermost first.
struct Band {
  DimSet dims = 0;
  int64_t extent = 1;  ///< that the factors were chosen for; at least the real one
  int64_t vector = 1;
  int64_t threads = 1;
  int64_t unroll = 1;
  int64_t cluster = 1;
  /// If given, a serial loop takes the rest. Otherwise there are as many blocks as it takes.
  int64_t blocks = 0;
  bool peeled = false;  ///< see Schedule::peel; `extent` includes the early start

  [[nodiscard]] int64_t tile() const { return vector * unroll; }
  [[nodiscard]] int64_t perBlock() const { return tile() * threads; }
  [[nodiscard]] int64_t perCluster() const { return perBlock() * cluster; }
  [[nodiscard]] int64_t clusters() const;
  [[nodiscard]] int64_t steps() const;

  bool operator==(const Band&) const = default;
};

/// How the factors of a tiled matrix product reach the threads; see product_tiling.h.
struct ProductTiling {
  TensorCores cores = TensorCores::None;
  int stages = 1;
  int64_t depth = 0;   ///< of one stage
  int64_t blocks = 0;  ///< if given, they take the tiles in a serial loop
  /// Each of those blocks stays with its columns, whose factor is shallow enough to be copied once.
  bool holdsColumns = false;

  bool operator==(const ProductTiling&) const = default;
};

struct Tiling {
  std::string_view strategy;
  std::vector<Band> bands;  ///< those of X, Y and Z
  int residentBlocks = 0;
  bool packed = false;      ///< see Schedule::keepPacked
  bool loadsEarly = false;  ///< loads what later passes need before the first
  std::optional<ProductTiling> product;
  int stashedSteps = 0;       ///< see Schedule::stash
  bool stagesStores = false;  ///< see staged_stores.h

  [[nodiscard]] DimSet dims() const;
  [[nodiscard]] int64_t threads() const;
  [[nodiscard]] int64_t blocks() const;
  [[nodiscard]] int64_t clusterBlocks() const;
  [[nodiscard]] int64_t steps() const;
  [[nodiscard]] bool isCooperative() const;

  bool operator==(const Tiling&) const = default;
};

/// Gives one output or reduction, or a copy of one, the loops of the bands.
void tileTensor(Schedule& schedule, const Work& work, const Tiling& tiling, TensorId tensor);

[[nodiscard]] Schedule applyTiling(std::shared_ptr<const Fusion> fusion, const Work& work,
                                   const Tiling& tiling);

}  // namespace braze
