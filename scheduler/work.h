// What a kernel does at each point of its Domain, before any loop is chosen.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "csrc/analysis/products.h"
#include "scheduler/domain.h"

namespace braze {

/// Pass `i` runs after `i` rounds of reductions. One bit for each.
using PassSet = uint32_t;

/// The loads or the stores of one tensor at one index.
struct Access {
  TensorId tensor;
  bool writes;
  int elementBytes;
  int alignment;  ///< in bytes, of the address where all dimensions are 0
  DimSet dims;    ///< that the address varies with
  /// In elements, for each dimension; `kIrregular` where a step has no fixed stride.
  std::vector<int64_t> strides;
  /// Its share of the bytes that the kernel moves to or from the tensor.
  double bytes;
  PassSet passes = 0;
  /// The constant part of the offset, and the alignment in bytes that the address has without it.
  int64_t shift = 0;
  int unshiftedAlignment = 1;
  /// The only store of a tensor that is no reduction, to fresh memory.
  bool canBeStaged = false;

  static constexpr int64_t kIrregular = int64_t{1} << 60;
};

/// The instructions for all values that vary alike.
struct Arithmetic {
  DimSet dims;
  PassSet passes;
  double instructions;
};

/// A reduction or scan that threads share.
struct Collective {
  Combiner combiner;
  DimSet kept;
  DimSet combined;
  int words;  ///< of its state
  int pass;
};

/// A Collective that is a matrix product, each of whose axes runs through some dimensions in order.
struct Contraction {
  MatrixProduct product;
  std::vector<DimSet> dims;     ///< for each axis of the sum
  std::array<int, 2> accesses;  ///< that load the factors; -1 for one that is computed
  int elementBytes;             ///< of the wider factor
  bool suitsTensorCores;
  bool sharesFactors;  ///< with other users

  [[nodiscard]] DimSet depthDims() const { return dims[product.depthAxis]; }
  [[nodiscard]] DimSet freeDims(int side) const {
    return product.freeAxes[side] < 0 ? 0 : dims[product.freeAxes[side]];
  }
};

struct Work {
  Domain domain;
  std::vector<int> order;  ///< all dimensions, as the largest tensors have them in memory
  std::vector<Access> accesses;
  std::vector<Arithmetic> arithmetic;
  std::vector<Collective> collectives;
  std::vector<Contraction> products;
  bool overwritesInput = false;

  [[nodiscard]] std::vector<int> ordered(DimSet set) const;
  /// The accesses that move a good part of the bytes.
  [[nodiscard]] std::vector<const Access*> majorAccesses() const;
  /// The stride of a factor along `dims` as one axis; 0 if it has none, or is not loaded.
  [[nodiscard]] int64_t strideOf(const Contraction& product, int side, DimSet dims) const;
  [[nodiscard]] int passes() const;
  /// The dimensions of the rows over which there are sums, as well as over the columns.
  [[nodiscard]] DimSet summedRows() const;
  [[nodiscard]] bool reducesRows() const { return summedRows() != 0; }
};

/// Follows the index of each output down to the inputs. Gives nothing if no kernel can do that in
/// this Domain, or if it would be too large.
[[nodiscard]] std::optional<Work> traceWork(const Fusion& fusion, Domain domain);

}  // namespace braze
