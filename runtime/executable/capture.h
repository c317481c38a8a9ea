// Turns the work that is put on a stream into a CUDA graph whose nodes can be read.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "runtime/cuda/driver.h"

namespace braze {

struct GraphNode {
  struct Parameter {
    size_t offset;
    size_t bytes;
  };

  CUgraphNode handle = nullptr;
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_KERNEL;
  /// A kernel's arguments, laid out as on the device, or the description of a copy or a fill.
  std::vector<std::byte> bytes;
  CUDA_KERNEL_NODE_PARAMS launch{};
  /// None if the kernel was given its arguments as one buffer, as cuBLAS does.
  std::vector<Parameter> parameters;

  /// Whether it is a kernel, a fill, or a copy within the device.
  [[nodiscard]] bool staysOnDevice() const;
  /// Whether they can differ in nothing but `bytes`.
  [[nodiscard]] bool isLike(const GraphNode& other) const;
};

struct CapturedGraph {
  explicit CapturedGraph(Owned<CUgraph> captured);

  Owned<CUgraph> graph;
  std::vector<GraphNode> nodes;  ///< in the order in which they were captured
};

/// While one lives, the work on its stream is noted and not run.
class Capture {
 public:
  explicit Capture(void* stream);
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture();

  /// How many there are so far. None if something was done that no graph can hold.
  [[nodiscard]] std::optional<int> nodes() const;
  [[nodiscard]] Owned<CUgraph> finish();

  /// Whether this thread has one.
  [[nodiscard]] static bool isUnderWay();

 private:
  CUstream stream_;
};

/// A stream of the current context that waits for no other. It is never destroyed.
[[nodiscard]] void* makeCaptureStream();

/// Whether the driver is new enough, and the stream and this thread are in the device's primary
/// context, which a green context is not.
[[nodiscard]] bool canReplayOn(int device, void* stream);

}  // namespace braze
