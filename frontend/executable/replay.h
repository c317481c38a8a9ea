#pragma once

#include <vector>

#include "frontend/executable/piece_graph.h"

namespace braze::frontend {

/// An Executable and its graphs. It holds no tensor and no device memory between calls, and any
/// number of threads may run it at once.
class Replay {
 public:
  Replay(Executable executable, std::vector<PieceGraph> pieces);

  enum class Fit : uint8_t {
    Yes,
    NotThisCall,  ///< a written argument is shared, or a number is out of range
    Aliasing,     ///< arguments that overlapped in the recorded call now do so in another way
  };

  /// What the signature's key does not tell.
  [[nodiscard]] Fit fits(const Signature& signature) const;
  /// Replaces the `parameters` arguments at the top of `stack` with the results.
  void run(const Signature& signature, int parameters, Stack& stack) const;

 private:
  Executable executable_;
  std::vector<PieceGraph> pieces_;
  std::vector<ScalarSource> hostScalars_;
  bool writesArguments_ = false;
};

}  // namespace braze::frontend
