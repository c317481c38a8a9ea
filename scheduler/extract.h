#pragma once

#include <vector>

#include "csrc/analysis/memory_order.h"
#include "scheduler/roots.h"

namespace braze {

/// What one kernel computes, and the tensors of the whole Fusion that it loads and stores.
struct Extract {
  Fusion fusion;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  std::vector<int> scalars;
};

/// Where a tensor is while it is in memory: in the buffer of `owner`, which is itself or its join.
struct Home {
  TensorId owner;
  int64_t byteOffset;
  TensorLayout layout;
};

/// Cuts sets of roots out of a Fusion.
class Extractor {
 public:
  explicit Extractor(const RootedFusion& rooted);

  /// `roots` are ascending. Their tensors are stored if they are outputs, or if other roots use
  /// them.
  [[nodiscard]] Extract extract(const std::vector<int>& roots) const;
  [[nodiscard]] Home homeOf(TensorId tensor) const;
  /// The roots that have `tensor` as a source, ascending.
  [[nodiscard]] const std::vector<int>& readersOf(TensorId tensor) const {
    return readers_[tensor];
  }

 private:
  const RootedFusion& rooted_;
  const Fusion& fusion_;
  MemoryOrder order_;
  std::vector<std::vector<int>> readers_;
};

}  // namespace braze
