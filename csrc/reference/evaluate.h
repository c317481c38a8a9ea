// The meaning of a Fusion, computed on the host one node at a time. It is slow, and shares no code
// with the indexer or the device helpers, so that it can judge them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "csrc/ir/fusion.h"
#include "csrc/reference/dense.h"

namespace braze::reference {

struct Arguments {
  std::span<void* const> inputs;   ///< first elements, laid out as the Fusion says
  std::span<void* const> outputs;  ///< one for each Output; unread where it overwrites an input
  std::span<const Number> scalars;
  uint64_t seed = 0;
  uint64_t offset = 0;
};

/// Runs a concrete Fusion, rounding each node to its dtype and accumulating in double. To get the
/// roundings that a kernel has, pass it through `settleRounding` first. Throws Error for an index
/// that is out of range, before it writes anything.
void evaluate(const Fusion& fusion, const Arguments& arguments);

/// Likewise on values, giving one for each Output. For sparse inputs see csrc/reference/sparse.h.
[[nodiscard]] std::vector<Dense> evaluate(const Fusion& fusion, std::span<const Dense> inputs,
                                          std::span<const Number> scalars = {}, uint64_t seed = 0,
                                          uint64_t offset = 0);

}  // namespace braze::reference
