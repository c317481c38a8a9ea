#pragma once

#include <vector>

#include "frontend/graph/routine.h"

namespace torch::jit {
struct Block;
struct Node;
}  // namespace torch::jit

namespace braze::frontend {

struct LoweredBlock {
  Routine routine;
  std::vector<torch::jit::Node*> nodes;  ///< for each instruction; constants have none
};

/// A Routine that does what the block does. It takes the block's inputs, and then the values that
/// the block uses from outside. Its opaque instructions may refer to their nodes.
[[nodiscard]] LoweredBlock lowerBlock(torch::jit::Block& block);

}  // namespace braze::frontend
