// What a kernel does at each point of its Domain, before any loop is chosen.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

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

struct Work {
  Domain domain;
  std::vector<int> order;  ///< all dimensions, as the largest tensors have them in memory
  std::vector<Access> accesses;
  std::vector<Arithmetic> arithmetic;
  std::vector<Collective> collectives;

  [[nodiscard]] std::vector<int> ordered(DimSet set) const;
  /// The accesses that move a good part of the bytes.
  [[nodiscard]] std::vector<const Access*> majorAccesses() const;
  [[nodiscard]] int passes() const;
  /// Whether there are sums over the rows as well as over the columns.
  [[nodiscard]] bool reducesRows() const;
};

/// Follows the index of each output down to the inputs. Gives nothing if no kernel can do that in
/// this Domain, or if it would be too large.
[[nodiscard]] std::optional<Work> traceWork(const Fusion& fusion, Domain domain);

}  // namespace braze
