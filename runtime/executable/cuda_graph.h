#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/executable/capture.h"
#include "runtime/executable/relocation.h"

namespace braze {

/// A captured graph that can run on any memory: each launch repoints the nodes whose buffers have
/// moved since the one before.
class CudaGraph {
 public:
  /// `relocations` has a list for each node.
  CudaGraph(CapturedGraph captured, std::vector<std::vector<Relocation>> relocations);
  CudaGraph(const CudaGraph&) = delete;
  CudaGraph& operator=(const CudaGraph&) = delete;
  ~CudaGraph();

  /// Any thread may call it. False, with nothing launched, if the driver refuses.
  [[nodiscard]] bool launch(std::span<const uint64_t> bases, void* stream);

 private:
  [[nodiscard]] bool repoint(std::span<const uint64_t> bases);
  [[nodiscard]] CUresult update(GraphNode& node);

  CapturedGraph captured_;
  std::vector<std::vector<Relocation>> relocations_;
  Owned<CUgraphExec> executable_{nullptr, nullptr};
  CUcontext context_ = nullptr;
  std::mutex mutex_;
  std::vector<uint64_t> bases_;  ///< that all nodes point to; empty if that is not known
};

}  // namespace braze
