#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "codegen/tensor_map.h"

namespace braze {

/// What is compiled. The source alone tells two kernels apart.
struct KernelCode {
  std::string name;
  std::string source;
  std::vector<int> parameterBytes;
};

/// The memory behind one pointer parameter. The emulator holds kernels to it.
struct Region {
  enum class Use : uint8_t {
    Read,
    Update,  ///< may be written
    Fresh,   ///< may be written, and holds nothing before
  };

  int parameter;
  int64_t bytes;
  Use use;
};

struct LaunchShape {
  int64_t blocks = 1;
  int threads = 1;
  int clusterBlocks = 1;
  bool cooperative = false;
  int sharedBytes = 0;
  std::vector<Region> regions;
  /// The arguments for these are addresses, which the launch turns into maps.
  std::vector<TensorMap> tensorMaps;
};

/// A kernel that is compiled, and loaded on one device.
class LoadedKernel {
 public:
  LoadedKernel() = default;
  LoadedKernel(const LoadedKernel&) = delete;
  LoadedKernel& operator=(const LoadedKernel&) = delete;
  virtual ~LoadedKernel() = default;

  /// Readies the kernel for launches of `shape`. False if the device cannot hold one of its blocks,
  /// or all those that wait for each other.
  [[nodiscard]] virtual bool prepare(const LaunchShape& shape) const = 0;
  /// A prepared `shape`, changed so that its blocks fall evenly on the multiprocessors.
  [[nodiscard]] virtual LaunchShape spread(LaunchShape shape) const { return shape; }
  /// `arguments[i]` points to parameter i. False if a cooperative launch is refused.
  [[nodiscard]] virtual bool launch(const LaunchShape& shape, void** arguments,
                                    void* stream) const = 0;

  /// Whether it must stay loaded for good, since a CUDA graph may hold it.
  [[nodiscard]] virtual bool isPinned() const { return false; }
  /// Of one thread; 0 on the emulator.
  [[nodiscard]] virtual int registers() const { return 0; }
  [[nodiscard]] virtual int localBytes() const { return 0; }
};

/// A kernel, or why there is none.
struct BuiltKernel {
  std::shared_ptr<const LoadedKernel> kernel;
  std::string error;
};

}  // namespace braze
