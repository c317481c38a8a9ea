// A strategy looks at the structure of a kernel's Work and proposes Tilings, which the cost model
// ranks, or says why it has none. To add one, write a file here and list it in candidates.cpp.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "scheduler/device_description.h"
#include "scheduler/tiling.h"

namespace braze {

struct Problem {
  const Work& work;
  const DeviceDescription& device;
  Sizes sizes;

  [[nodiscard]] DimSet rows() const { return work.domain.dimsWith(Dim::Role::Row); }
  [[nodiscard]] DimSet columns() const { return work.domain.dimsWith(Dim::Role::Column); }
  /// Whether `dims` hold the innermost dimension, or one along which a major tensor is dense.
  [[nodiscard]] bool canRunFastest(DimSet dims) const;

  /// The largest size of the class. Classes are powers of two up to `coarseUpTo`, and four to the
  /// octave above.
  [[nodiscard]] int64_t sizeClass(int64_t extent, int64_t coarseUpTo = 0) const;
  /// A Band over `dims` with no factors yet.
  [[nodiscard]] Band band(DimSet dims, int64_t coarseUpTo = 0) const;
  /// A copy of `band` for each vector width that is worth trying.
  [[nodiscard]] std::vector<Band> vectorized(const Band& band) const;
  /// Likewise, and a peeled one if `band` runs along long rows that are dense but not aligned.
  [[nodiscard]] std::vector<Band> vectorizedOrPeeled(const Band& band) const;
};

struct Proposals {
  std::vector<Tiling> tilings;
  std::string_view declined;  ///< the reason, if there are none
};

inline Proposals decline(std::string_view reason) { return {{}, reason}; }

/// The powers of two from `least` on, up to `most` or the first that reaches `enough`.
[[nodiscard]] std::vector<int64_t> powersOfTwo(int64_t least, int64_t most,
                                               int64_t enough = INT64_MAX);

Proposals flatPointwise(const Problem& problem);
Proposals tiledPointwise(const Problem& problem);
Proposals innerReduction(const Problem& problem);
Proposals outerReduction(const Problem& problem);
Proposals rowsAndColumns(const Problem& problem);
Proposals scanAlongColumns(const Problem& problem);
/// Whether `matrixVector` takes the problem.
[[nodiscard]] bool isMatrixVector(const Problem& problem);
Proposals matrixVector(const Problem& problem);
Proposals tiledProduct(const Problem& problem);

}  // namespace braze
