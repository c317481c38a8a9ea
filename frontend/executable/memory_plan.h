// Cuts an Executable into pieces, each of which becomes one CUDA graph, and places their buffers.
//
// A piece gets all its memory before it starts, and frees none until it ends. So one piece for a
// whole backward pass would hold every activation and every gradient at once.
#pragma once

#include <vector>

#include "frontend/executable/executable.h"

namespace braze::frontend {

struct Piece {
  int begin;  ///< its first step
  int end;

  [[nodiscard]] bool holds(int step) const { return step >= begin && step < end; }
};

/// As few as keep the peak of memory near that of running step by step.
[[nodiscard]] std::vector<Piece> cutIntoPieces(const Executable& executable);

struct MemoryPlan {
  struct Slot {
    int buffer;
    int64_t offset;
  };

  /// The buffers that live and die within the piece share one allocation, by their lifetimes.
  std::vector<Slot> arena;
  int64_t arenaBytes = 0;
  std::vector<int> allocated;  ///< the other buffers that it makes
  std::vector<int> freed;      ///< those of earlier pieces that it uses last
  std::vector<int> freedParameters;
};

[[nodiscard]] MemoryPlan planMemory(const Executable& executable, Piece piece);

}  // namespace braze::frontend
