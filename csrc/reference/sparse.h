// Sparse inputs of the reference evaluator, laid out as PyTorch lays them out.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "csrc/reference/dense.h"

namespace braze::reference {

/// Entries in any order; those with equal coordinates add up.
struct CooIndices {
  int sparseAxes;
  int64_t entries;
  std::vector<int64_t> coordinates;  ///< [sparseAxes, entries]
};

/// One matrix for each position of the batch axes, all with the same number of entries.
struct CsrIndices {
  int batchAxes;
  std::vector<int64_t> rowStarts;  ///< [batch..., rows + 1]
  std::vector<int64_t> columns;    ///< [batch..., entries], ascending within a row
};

/// The axes that the indices do not cover come last and are dense: each entry is a block of them.
struct Sparse {
  DataType dtype;
  std::vector<int64_t> sizes;
  std::variant<CooIndices, CsrIndices> indices;
  std::vector<Number> values;
};

/// Throws Error, naming the fault, for indices that are out of range, out of order or of the wrong
/// number, and for a tensor of more than 2^28 elements.
[[nodiscard]] Dense toDense(const Sparse& tensor);

}  // namespace braze::reference
