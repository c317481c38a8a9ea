#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "codegen/tensor_map.h"
#include "scheduler/device_description.h"
#include "scheduler/schedule.h"

namespace braze {

/// The Philox state of one call, laid out as kernels take it. While a CUDA graph is captured the
/// pointers are set: the seed is then `*seedPointer`, and the offset `*offsetPointer + offset`.
struct RandomState {
  uint64_t seed = 0;
  uint64_t offset = 0;
  const int64_t* seedPointer = nullptr;
  const int64_t* offsetPointer = nullptr;
};

struct KernelParameter {
  enum class Kind : uint8_t {
    Input,      ///< a pointer to input `index` of the schedule's Fusion
    Output,     ///< a pointer to output `index`
    Scalar,     ///< scalar `index`, in its dtype
    Workspace,  ///< a pointer to `workspaceBytes` of the call's own, aligned to 16, not initialised
    Map,        ///< tensor map `index`
    Random,     ///< a RandomState
    Fixed,      ///< the low `bytes` bytes of `value`: a size, or something that follows from sizes
  };

  Kind kind;
  int index = 0;
  int bytes = 8;
  int64_t value = 0;
};

/// A kernel and how to launch it for one set of sizes. Other sizes often give the same `source`,
/// which holds everything that the kernel assumes and so is the key of its binary.
struct GeneratedKernel {
  std::string name;  ///< of its `extern "C" __global__` function
  std::string source;
  std::vector<KernelParameter> parameters;
  int64_t blocks = 1;  ///< grids and blocks have one dimension
  int threads = 1;
  int clusterBlocks = 1;     ///< given at launch
  bool cooperative = false;  ///< its blocks wait for each other
  int sharedBytes = 0;       ///< all dynamic
  int64_t workspaceBytes = 0;
  std::vector<TensorMap> tensorMaps;
};

/// Lowers the schedule of a concrete Fusion to CUDA, which needs no header and is compiled as C++17
/// with `--fmad=false`. Throws ScheduleError if the schedule is illegal, or too large for `device`.
/// It may read `settledInputs`, by their positions, before the kernel in front of it has ended.
[[nodiscard]] GeneratedKernel generateKernel(const Schedule& schedule,
                                             const DeviceDescription& device,
                                             const std::vector<int>& settledInputs = {});

}  // namespace braze
