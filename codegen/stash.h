#pragma once

#include <map>

#include "codegen/memory_access.h"

namespace braze {

/// The vectors that several passes of one serial loop read, for its first steps, in shared memory.
/// Each thread has places of its own there, so it needs no barrier.
class Stash {
 public:
  /// Adds its buffers to `kernel`. It is empty if `steps` is 0 or no vector is read twice.
  Stash(const ValueGraph& graph, const Loops& loops, int64_t steps, Kernel& kernel);

  /// Starts all the copies at once.
  [[nodiscard]] Block fill() const;
  /// What must come before a tile of `read` is loaded.
  [[nodiscard]] Block await(ValueId read);
  /// Loads a tile of `read` into the array `name`: from the stash in the steps that it holds, and
  /// otherwise as `fromMemory` does.
  [[nodiscard]] Block load(ValueId read, const std::string& name, Block fromMemory) const;

 private:
  struct Entry {
    PackedTile tile;
    std::string buffer;
    bool awaited = false;
  };

  [[nodiscard]] Code placeOf(const Entry& entry) const;
  [[nodiscard]] Predicate isHeld() const;

  const ValueGraph& graph_;
  const Loops& loops_;
  int64_t steps_;
  int loop_ = -1;
  std::map<ValueId, Entry> entries_;
};

}  // namespace braze
