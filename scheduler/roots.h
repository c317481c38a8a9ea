// The values that may be stored. Everything else is computed inside each kernel that needs it.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "csrc/ir/fusion.h"

namespace braze {

struct Root {
  /// Itself, and for a reduction its further results, which one kernel computes.
  std::vector<TensorId> tensors;
  /// The inputs and the tensors of other roots that it is computed from.
  std::vector<TensorId> sources;
  /// A concatenation that no kernel computes: its pieces are stored where they belong.
  bool isJoin = false;
};

/// Where a piece of a join begins.
struct PieceOf {
  TensorId join;
  int64_t start;
};

struct RootedFusion {
  /// With copies added, so that every output and piece is a root of its own, and so that a value
  /// can be complete before it overwrites an input.
  Fusion fusion;
  std::vector<Root> roots;    ///< sources first, and those that overwrite inputs last
  std::vector<int> rootOf;    ///< for each tensor, or -1
  std::vector<int> outputOf;  ///< likewise
  std::map<TensorId, PieceOf> pieces;
};

/// Takes a simplified, concrete Fusion. Each root alone fits in a kernel.
[[nodiscard]] RootedFusion findRoots(const Fusion& fusion);

}  // namespace braze
