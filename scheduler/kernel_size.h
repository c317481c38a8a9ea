// Bounds the time that it takes to prove a kernel's indices and to compile its code.
#pragma once

#include "csrc/ir/fusion.h"

namespace braze {

/// The longest chain of nodes from a value down to what is loaded.
struct Chain {
  int length = 0;
  /// How many times its reshapes repeat a loop variable in the index of a load. Each reshape that
  /// splits an axis joins the indices of the parts, and so multiplies that number.
  double indexGrowth = 1;

  /// Takes in the chain of another operand.
  void join(const Chain& other);
  /// The chain of `node`, if this is that of its operands.
  [[nodiscard]] Chain through(const Node& node, const Fusion& fusion) const;
  [[nodiscard]] bool fits() const;
};

/// Roughly how many instructions the node's code has for one element, rare paths included.
[[nodiscard]] int codeSizeOf(const Node& node);

/// Whether the chains and the code of a concrete Fusion are short enough for one kernel.
[[nodiscard]] bool isShortEnough(const Fusion& fusion);

}  // namespace braze
