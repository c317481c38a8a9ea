#pragma once

#include <map>

#include "codegen/memory_access.h"

namespace braze {

/// Some steps of the vectors that a serial loop reads, in shared memory. If several passes read
/// them, it keeps the first steps. Otherwise it is a ring, whose copies run ahead of the one pass.
/// Each thread has places of its own there, so it needs no barrier.
class Stash {
 public:
  /// Adds its buffers to `kernel`. It is empty if `steps` is 0 or no loop reads whole vectors.
  /// `users` are the graph's direct ones.
  Stash(const ValueGraph& graph, const std::vector<SinkSet>& users, const Loops& loops,
        int64_t steps, Kernel& kernel);

  [[nodiscard]] bool empty() const { return entries_.empty(); }
  /// Starts all the copies that it has room for.
  [[nodiscard]] Block fill() const;
  /// Loads a tile of `read` into the array `name`: from the stash in the steps that it holds, and
  /// otherwise as `fromMemory` does. `pass` numbers the outermost loop that this is directly in,
  /// and is -1 elsewhere.
  [[nodiscard]] Block load(ValueId read, const std::string& name, int pass, Block fromMemory);

 private:
  struct Entry {
    PackedTile tile;
    std::string buffer;
    bool awaited = false;
  };

  void add(ValueId read, Kernel& kernel);
  [[nodiscard]] Code placeOf(const Entry& entry, const Expr& step) const;
  [[nodiscard]] Block copies(const Expr& step) const;
  [[nodiscard]] Block await(Entry& entry, int pass);

  const ValueGraph& graph_;
  const Loops& loops_;
  int64_t steps_;
  int loop_ = -1;
  bool isRing_ = false;
  int ringPass_ = -1;  ///< the one that turns the ring
  std::map<ValueId, Entry> entries_;
};

}  // namespace braze
