#pragma once

#include <memory>
#include <vector>

#include "frontend/executable/dry_run.h"
#include "runtime/executable/cuda_graph.h"

namespace braze::frontend {

/// A piece of an Executable, ready to run.
struct PieceGraph {
  Piece piece;
  MemoryPlan memory;
  std::unique_ptr<CudaGraph> graph;  ///< none on the emulator
  std::vector<Base> bases;           ///< that its launch takes
  int launches = 0;                  ///< of Braze's kernels
  int randomStreams = 0;
};

/// Gives `executable` a buffer for each of its operators' temporaries. The result is of no use if
/// it adds to `obstacles`.
[[nodiscard]] std::vector<PieceGraph> captureInPieces(Executable& executable, Obstacles& obstacles);

}  // namespace braze::frontend
