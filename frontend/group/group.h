#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "frontend/call/signature_cache.h"
#include "frontend/graph/routine.h"

namespace braze::frontend {

class Launcher;
class Signature;

struct GroupOptions {
  int depth = 0;       ///< counts the groups that this one was taken out of
  bool tunes = false;  ///< its kernels are tuned before their first launch
};

/// A Routine that runs as generated kernels. It is its own guard: each call finds the code for its
/// real arguments, or compiles it, and whatever that code cannot take goes to PyTorch.
class Group {
 public:
  explicit Group(Routine routine, GroupOptions options = {});

  [[nodiscard]] const Routine& routine() const { return routine_; }

  /// Replaces the arguments at the top of `stack` with the results. Any thread may call it.
  void run(Stack& stack);
  /// Compiles for arguments like those at the top of `stack`, whose memory it does not touch.
  void prepare(const Stack& stack) { compile(stack); }

 private:
  struct Compiled;
  struct Outcome {
    std::shared_ptr<const Compiled> compiled;
    /// If it is not compiled: why, and the routine split around the instructions to blame.
    std::string reason;
    std::shared_ptr<const Routine> split;
    bool isChoice = false;  ///< and so no fallback
  };
  using EntryPtr = SignatureCache<Outcome>::EntryPtr;

  void addArguments(Signature& signature, const Stack& stack) const;
  EntryPtr compile(const Stack& stack);
  Outcome translate(const Stack& stack);
  std::shared_ptr<const Routine> splitAround(const std::vector<int>& instructions,
                                             const std::string& reason);
  [[nodiscard]] const Launcher& chooseLauncher(const Compiled& compiled, const Signature& signature,
                                               const Stack& stack) const;
  /// Returns why PyTorch must run this call after all, or null.
  const char* launch(const EntryPtr& entry, const Signature& signature, Stack& stack);

  Routine routine_;
  GroupOptions options_;
  bool writes_;  ///< whether an instruction works in place
  SignatureCache<Outcome> outcomes_;
  /// The int and float arguments whose values are part of the key. It only grows.
  std::atomic<uint64_t> pinned_ = 0;
  std::mutex compiling_;
  std::map<std::vector<int>, std::shared_ptr<const Routine>> splits_;
};

}  // namespace braze::frontend
