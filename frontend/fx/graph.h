#pragma once

#include <atomic>
#include <vector>

#include "frontend/fx/lower.h"

namespace braze::frontend {

/// One of AOTAutograd's graphs, grouped and ready to run.
class FxGraph {
 public:
  /// If it `tunes`, each kernel is tuned before its first launch.
  FxGraph(LoweredFx lowered, bool tunes);

  [[nodiscard]] int parameters() const { return routine_.parameters; }

  /// Replaces the arguments, which are all of `stack`, with the results.
  void run(Stack& stack);

 private:
  /// Compiles all groups side by side, for the layouts that the graph was traced with.
  void compileAhead();

  Routine routine_;
  std::vector<std::pair<Group*, Stack>> examples_;  ///< of groups' arguments
  std::atomic<bool> hasRun_ = false;
};

}  // namespace braze::frontend
