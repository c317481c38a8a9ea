#include "runtime/cuda/gpu_kernel.h"

#include <array>
#include <atomic>

#include "csrc/base/arithmetic.h"
#include "runtime/executable/capture.h"

namespace braze {
namespace {

constexpr int kSharedBytesWithoutOptIn = 48 * 1024;
constexpr int kPortableClusterBlocks = 8;
constexpr int kFirstArchitectureWithDependentLaunch = 90;
/// The oldest that is known to take a launch that is both cooperative and dependent.
constexpr int kFirstDriverWithEarlyGrids = 13000;
constexpr int64_t kLeastSpreadBlocks = 16;
/// Padding more blocks on one multiprocessor would leave it too little L1.
constexpr int64_t kMostSpreadTogether = 6;

class LaunchConfig {
 public:
  LaunchConfig(const LaunchShape& shape, CUstream stream)
      : config_{.gridDimX = static_cast<unsigned>(shape.blocks),
                .gridDimY = 1,
                .gridDimZ = 1,
                .blockDimX = static_cast<unsigned>(shape.threads),
                .blockDimY = 1,
                .blockDimZ = 1,
                .sharedMemBytes = static_cast<unsigned>(shape.sharedBytes),
                .hStream = stream} {
    if (shape.clusterBlocks > 1) {
      add(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim = {
          static_cast<unsigned>(shape.clusterBlocks), 1, 1};
    }
  }
  LaunchConfig(const LaunchConfig&) = delete;
  LaunchConfig& operator=(const LaunchConfig&) = delete;

  CUlaunchAttributeValue& add(CUlaunchAttributeID id) {
    config_.attrs = attributes_.data();
    CUlaunchAttribute& attribute = attributes_[config_.numAttrs++];
    attribute.id = id;
    return attribute.value;
  }

  [[nodiscard]] const CUlaunchConfig* get() const { return &config_; }

 private:
  CUlaunchConfig config_;
  std::array<CUlaunchAttribute, 2> attributes_{};
};

void encode(const TensorMap& map, void* address, CUtensorMap& encoded) {
  constexpr size_t kMaxRank = 5;
  constexpr std::array<cuuint32_t, kMaxRank> kSteps = {1, 1, 1, 1, 1};
  std::array<cuuint64_t, kMaxRank> extents{};
  std::array<cuuint64_t, kMaxRank> strides{};
  std::array<cuuint32_t, kMaxRank> box{};
  for (size_t i = 0; i < map.axes.size(); ++i) {
    extents[i] = map.axes[i].extent;
    strides[i] = map.axes[i].strideBytes;
    box[i] = map.axes[i].box;
  }
  checkCuda(driver().cuTensorMapEncodeTiled(
                &encoded, CU_TENSOR_MAP_DATA_TYPE_UINT16, map.axes.size(), address, extents.data(),
                &strides[1], box.data(), kSteps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
            "describe a tensor to the copy engine");
}

class GpuKernel final : public LoadedKernel {
 public:
  GpuKernel(const KernelCode& code, const std::string& binary, CUcontext context,
            const DeviceDescription& device)
      : context_(context),
        device_(device),
        waitsForPredecessor_(device.architecture >= kFirstArchitectureWithDependentLaunch &&
                             code.source.find("griddepcontrol") != std::string::npos) {
    const OutsideCapture outside(context_);
    checkCuda(cuda_.cuCtxGetDevice(&ordinal_), "name a device");
    checkCuda(cuda_.cuModuleLoadData(&module_, binary.c_str()), "load a kernel");
    const CUresult found = cuda_.cuModuleGetFunction(&function_, module_, code.name.c_str());
    if (found != CUDA_SUCCESS) cuda_.cuModuleUnload(module_);
    checkCuda(found, "find a kernel in its module");
  }

  /// Unloading waits for the launches that are under way, on whichever stream.
  ~GpuKernel() override {
    const OutsideCapture outside(context_);
    cuda_.cuModuleUnload(module_);
  }

  bool prepare(const LaunchShape& shape) const override {
    const OutsideCapture outside(context_);
    const int mostSharedBytes =
        device_.sharedBytesPerBlock - attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    if (shape.blocks > INT32_MAX || shape.sharedBytes > mostSharedBytes ||
        shape.threads > attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)) {
      return false;
    }
    // Launches of other shapes share the function, so its limits are only ever raised to the top.
    if (shape.sharedBytes > kSharedBytesWithoutOptIn) {
      setAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, mostSharedBytes);
    }
    if (shape.clusterBlocks > kPortableClusterBlocks) {
      setAttribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    }
    if (shape.cooperative) return residentBlocks(shape) >= shape.blocks;
    return shape.clusterBlocks == 1 || residentBlocks(shape) > 0;
  }

  /// A grid that starts early crowds onto the multiprocessors that come free first, if it has room
  /// to. Shared memory that it does not use takes that room away.
  LaunchShape spread(LaunchShape shape) const override {
    const int64_t together = ceilDiv(shape.blocks, device_.multiprocessors);
    const int64_t even = together * device_.multiprocessors;
    if (!waitsForPredecessor_ || shape.clusterBlocks > 1 || shape.blocks < kLeastSpreadBlocks ||
        together > kMostSpreadTogether)
      return shape;
    const OutsideCapture outside(context_);
    LaunchShape padded = shape;
    padded.sharedBytes = static_cast<int>(device_.sharedBytesPerMultiprocessor / (together + 1));
    const bool helps = residentBlocks(shape) > even && padded.sharedBytes > shape.sharedBytes &&
                       prepare(padded) && residentBlocks(padded) == even;
    return helps ? padded : shape;
  }

  bool launch(const LaunchShape& shape, void** arguments, void* stream) const override {
    const CurrentContext current(cuda_, contextToLaunchIn());
    // A graph of Braze's own holds on to its kernels.
    if (stream != nullptr && isCapturing(static_cast<CUstream>(stream)) && !Capture::isUnderWay())
      pinned_ = true;

    LaunchConfig config(shape, static_cast<CUstream>(stream));
    if (shape.cooperative) config.add(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative = 1;
    if (waitsForPredecessor_ && (!shape.cooperative || gridsStartEarly_)) {
      config.add(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
          .programmaticStreamSerializationAllowed = 1;
    }
    std::vector<CUtensorMap> maps(shape.tensorMaps.size());
    for (size_t i = 0; i < maps.size(); ++i) {
      void*& argument = arguments[shape.tensorMaps[i].parameter];
      encode(shape.tensorMaps[i], *static_cast<void**>(argument), maps[i]);
      argument = &maps[i];
    }
    const CUresult result = cuda_.cuLaunchKernelEx(config.get(), function_, arguments, nullptr);
    if (shape.cooperative &&
        (result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE || result == CUDA_ERROR_NOT_SUPPORTED)) {
      return false;
    }
    checkCuda(result, "launch a kernel");
    return true;
  }

  bool isPinned() const override { return pinned_; }
  int registers() const override { return attribute(CU_FUNC_ATTRIBUTE_NUM_REGS); }
  int localBytes() const override { return attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES); }

 private:
  /// A green context shares the kernels of its device's primary one, but has its own default
  /// stream.
  CUcontext contextToLaunchIn() const {
    CUcontext current = nullptr;
    cuda_.cuCtxGetCurrent(&current);
    if (current == context_ || current == nullptr) return context_;
    CUdevice device = 0;
    return cuda_.cuCtxGetDevice(&device) == CUDA_SUCCESS && device == ordinal_ ? current : context_;
  }

  bool isCapturing(CUstream stream) const {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    cuda_.cuStreamIsCapturing(stream, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
  }

  int attribute(CUfunction_attribute which) const {
    const CurrentContext current(cuda_, context_);
    int value = 0;
    checkCuda(cuda_.cuFuncGetAttribute(&value, which, function_), "describe a kernel");
    return value;
  }

  void setAttribute(CUfunction_attribute which, int value) const {
    checkCuda(cuda_.cuFuncSetAttribute(function_, which, value), "raise a kernel's limits");
  }

  /// How many blocks of `shape` the whole device holds at once.
  int64_t residentBlocks(const LaunchShape& shape) const {
    int fitting = 0;
    if (shape.clusterBlocks > 1) {
      const LaunchConfig config(shape, nullptr);
      const CUresult result = cuda_.cuOccupancyMaxActiveClusters(&fitting, function_, config.get());
      return result == CUDA_SUCCESS ? int64_t{fitting} * shape.clusterBlocks : 0;
    }
    checkCuda(cuda_.cuOccupancyMaxActiveBlocksPerMultiprocessor(&fitting, function_, shape.threads,
                                                                shape.sharedBytes),
              "tell a kernel's occupancy");
    return int64_t{fitting} * device_.multiprocessors;
  }

  const Driver& cuda_ = driver();
  CUcontext context_;
  const DeviceDescription& device_;
  /// It may start before the kernel in front of it has ended, since it waits for that one itself.
  const bool waitsForPredecessor_;
  const bool gridsStartEarly_ = driverVersion() >= kFirstDriverWithEarlyGrids;
  CUdevice ordinal_ = 0;
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
  mutable std::atomic<bool> pinned_ = false;
};

}  // namespace

std::shared_ptr<const LoadedKernel> loadKernel(const KernelCode& code, const std::string& binary,
                                               CUcontext context, const DeviceDescription& device) {
  return std::make_shared<GpuKernel>(code, binary, context, device);
}

}  // namespace braze
