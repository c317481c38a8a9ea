#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "frontend/call/signature_cache.h"
#include "frontend/executable/recorder.h"
#include "frontend/graph/routine.h"

namespace braze::frontend {

class Replay;

/// Runs a grouped routine step by step until a signature has come a few times, and from then on as
/// CUDA graphs. It checks the arguments once a call.
class Replayer {
 public:
  /// `depth` counts the Replayers that this one was taken out of.
  Replayer(Routine routine, int depth);

  /// Replaces the arguments at the top of `stack` with the results. Any thread may call it.
  void run(Stack& stack);

 private:
  /// With none of these, the signature runs step by step for good.
  struct Outcome {
    std::shared_ptr<std::atomic<int>> callsUntilHot;
    std::shared_ptr<const Replay> replay;
    std::shared_ptr<const Routine> split;  ///< around what cannot be replayed
  };
  static constexpr size_t kMostSignatures = 64;

  [[nodiscard]] Outcome cold() const;
  Outcome outcomeOf(Recording recording);
  std::shared_ptr<const Routine> splitAround(const Obstacles& obstacles);

  Routine routine_;
  int depth_;
  SignatureCache<Outcome, kMostSignatures> outcomes_;
  std::atomic<int> recordings_ = 0;
  std::atomic<bool> isTooShort_ = false;
  std::mutex splitting_;
  std::map<std::vector<int>, std::shared_ptr<const Routine>> splits_;
};

}  // namespace braze::frontend
