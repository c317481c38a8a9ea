#include "runtime/cuda/gpu.h"

#include <fmt/format.h>

#include <array>
#include <bit>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "runtime/cuda/gpu_kernel.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/executable/capture.h"
#include "runtime/system/parallel.h"

namespace braze {
namespace {

int attributeOf(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  checkCuda(driver().cuDeviceGetAttribute(&value, which, device), "describe a device");
  return value;
}

DeviceDescription describe(CUdevice device) {
  const auto get = [&](CUdevice_attribute which) { return attributeOf(device, which); };
  std::array<char, 256> name{};
  checkCuda(driver().cuDeviceGetName(name.data(), name.size() - 1, device), "name a device");
  // Clock rates are in kHz, and memory moves data on both edges of its clock.
  const double transfersPerMicrosecond = 2e-3 * get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
  DeviceDescription description = {
      .name = name.data(),
      .architecture = 10 * get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                      get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
      .multiprocessors = get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .threadsPerMultiprocessor = get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
      .blocksPerMultiprocessor = get(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
      .registersPerMultiprocessor = get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
      .sharedBytesPerMultiprocessor = get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
      .sharedBytesPerBlock = get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
      .maxClusterBlocks = get(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) != 0 ? 8 : 1,
      .cooperativeLaunch = get(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH) != 0,
      .l2Bytes = get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
      .bytesPerMicrosecond =
          transfersPerMicrosecond * get(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8,
      .cyclesPerMicrosecond = 1e-3 * get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)};
  // Some devices report no clocks. The cost model then takes each SM to be like an H200's.
  const DeviceDescription usual;
  if (description.cyclesPerMicrosecond <= 0)
    description.cyclesPerMicrosecond = usual.cyclesPerMicrosecond;
  if (description.bytesPerMicrosecond <= 0) {
    description.bytesPerMicrosecond =
        usual.bytesPerMicrosecond * description.multiprocessors / usual.multiprocessors;
  }
  return description;
}

CUdeviceptr onDevice(const void* address) { return reinterpret_cast<CUdeviceptr>(address); }

class Gpu final : public Device {
 public:
  Gpu(DeviceIndex ordinal, CUdevice device) : Device(ordinal, describe(device)), device_(device) {}

  std::shared_ptr<std::byte> allocate(int64_t bytes) override {
    const auto current = enter();
    CUdeviceptr memory = 0;
    checkCuda(cuda_.cuMemAlloc(&memory, std::max<int64_t>(bytes, 1)), "allocate memory");
    return {std::bit_cast<std::byte*>(memory), [this](std::byte* address) {
              const auto current = enter();
              cuda_.cuMemFree(onDevice(address));
            }};
  }

  int64_t freeBytes() override {
    const auto current = enter();
    size_t free = 0;
    size_t total = 0;
    checkCuda(cuda_.cuMemGetInfo(&free, &total), "tell the free memory");
    return static_cast<int64_t>(free);
  }

  void copy(void* to, const void* from, int64_t bytes) override {
    const auto current = enter();
    if (bytes > 0) checkCuda(cuda_.cuMemcpy(onDevice(to), onDevice(from), bytes), "copy memory");
  }

  void fill(void* to, uint8_t value, int64_t bytes) override {
    const auto current = enter();
    if (bytes > 0) checkCuda(cuda_.cuMemsetD8(onDevice(to), value, bytes), "fill memory");
  }

  void synchronize() override {
    const auto current = enter();
    checkCuda(cuda_.cuStreamSynchronize(nullptr), "finish a kernel");
  }

  std::vector<double> time(const std::function<void(void*)>& enqueue, int replays) override {
    synchronize();
    const auto current = enter();
    CUstream handle = nullptr;
    checkCuda(cuda_.cuStreamCreate(&handle, CU_STREAM_NON_BLOCKING), "make a stream");
    const Owned<CUstream> stream(handle, cuda_.cuStreamDestroy);
    const Owned<CUgraphExec> graph = capture(enqueue, stream.get());

    // The first replay is not timed. It uploads the graph, and lets the host get ahead.
    std::vector<Owned<CUevent>> ends;
    for (int i = 0; i <= replays; ++i) {
      CUevent event = nullptr;
      checkCuda(cuda_.cuEventCreate(&event, CU_EVENT_DEFAULT), "make an event");
      ends.emplace_back(event, cuda_.cuEventDestroy);
    }
    for (const auto& end : ends) {
      checkCuda(cuda_.cuGraphLaunch(graph.get(), stream.get()), "launch a graph");
      checkCuda(cuda_.cuEventRecord(end.get(), stream.get()), "record an event");
    }
    checkCuda(cuda_.cuStreamSynchronize(stream.get()), "finish a kernel");

    std::vector<double> times(replays);
    for (int i = 0; i < replays; ++i) {
      float milliseconds = 0;
      checkCuda(cuda_.cuEventElapsedTime(&milliseconds, ends[i].get(), ends[i + 1].get()),
                "read an event");
      times[i] = 1e3 * milliseconds;
    }
    return times;
  }

  std::string compiler() const override { return "NVRTC " + nvrtcVersion(); }

  std::string identity() const override {
    CUuuid uuid{};
    checkCuda(cuda_.cuDeviceGetUuid(&uuid, device_), "identify a device");
    return fmt::format("{:02x}", fmt::join(std::bit_cast<std::array<uint8_t, 16>>(uuid), ""));
  }

  std::string sharingObstacle() const override {
    if (attributeOf(device_, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE) != CU_COMPUTEMODE_DEFAULT) {
      return "the GPU is in exclusive mode";
    }
    if (attributeOf(device_, CU_DEVICE_ATTRIBUTE_MPS_ENABLED) != 0) {
      return "under MPS a fault in one process reaches the others";
    }
    return "";
  }

 private:
  CUcontext context() {
    const std::lock_guard lock(mutex_);
    if (context_ == nullptr) {
      checkCuda(cuda_.cuDevicePrimaryCtxRetain(&context_, device_), "make a context");
    }
    return context_;
  }

  CurrentContext enter() { return {cuda_, context()}; }

  Owned<CUgraphExec> capture(const std::function<void(void*)>& enqueue, CUstream stream) {
    Capture capture(stream);
    enqueue(stream);
    CUgraphExec executable = nullptr;
    checkCuda(cuda_.cuGraphInstantiateWithFlags(&executable, capture.finish().get(), 0),
              "instantiate a graph");
    return {executable, cuda_.cuGraphExecDestroy};
  }

  std::vector<BuiltKernel> build(const KernelCodes& codes) override {
    std::vector<BuiltKernel> results(codes.size());
    std::vector<std::string> binaries(codes.size());
    parallelFor(count(codes), [&](int i) {
      try {
        binaries[i] = loadableBinary(*codes[i], description().architecture);
      } catch (const InternalError& error) {
        results[i].error = error.what();
      }
    });
    // A failure to load, as for lack of memory, may pass. It is thrown, and so not remembered.
    for (size_t i = 0; i < codes.size(); ++i) {
      if (binaries[i].empty()) continue;
      results[i].kernel = loadKernel(*codes[i], binaries[i], context(), description());
    }
    return results;
  }

  const Driver& cuda_ = driver();
  const CUdevice device_;
  std::mutex mutex_;
  CUcontext context_ = nullptr;
};

}  // namespace

int gpuCount() {
  static const int gpus = [] {
    try {
      int found = 0;
      return driver().cuDeviceGetCount(&found) == CUDA_SUCCESS ? found : 0;
    } catch (const Error&) {
      return 0;
    }
  }();
  return gpus;
}

std::unique_ptr<Device> openGpu(DeviceIndex ordinal) {
  CUdevice device = 0;
  check(driver().cuDeviceGet(&device, ordinal) == CUDA_SUCCESS, "there is no GPU {}", ordinal);
  return std::make_unique<Gpu>(ordinal, device);
}

}  // namespace braze
