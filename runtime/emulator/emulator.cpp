#include "runtime/emulator/emulator.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <new>

#include "csrc/base/arithmetic.h"
#include "csrc/base/check.h"
#include "runtime/emulator/grid.h"
#include "runtime/emulator/host_compiler.h"

namespace braze {
namespace {

constexpr int kMultiprocessors = 4;
constexpr std::align_val_t kAlignment{256};

std::atomic<uint64_t> orderSeed = 1;

DeviceDescription shrunkGpu() {
  DeviceDescription gpu;
  gpu.name = "emulator";
  gpu.l2Bytes = gpu.l2Bytes * kMultiprocessors / gpu.multiprocessors;
  gpu.bytesPerMicrosecond = gpu.bytesPerMicrosecond * kMultiprocessors / gpu.multiprocessors;
  gpu.multiprocessors = kMultiprocessors;
  return gpu;
}

emulator::TensorMap encoded(const TensorMap& map, const char* address) {
  emulator::TensorMap result{.base = address};
  for (size_t i = 0; i < map.axes.size(); ++i) {
    result.strideBytes[i] = map.axes[i].strideBytes;
    result.extents[i] = map.axes[i].extent;
    result.box[i] = map.axes[i].box;
  }
  return result;
}

class EmulatedKernel final : public LoadedKernel {
 public:
  EmulatedKernel(std::string name, HostFunction function, const DeviceDescription& device)
      : name_(std::move(name)), function_(std::move(function)), device_(device) {}

  bool prepare(const LaunchShape& shape) const override {
    check<InternalError>(
        shape.blocks >= 1 && shape.blocks <= INT32_MAX && shape.threads >= 1 &&
            shape.threads <= kMaxThreadsPerBlock && shape.clusterBlocks >= 1 &&
            shape.clusterBlocks <= device_.maxClusterBlocks &&
            shape.blocks % shape.clusterBlocks == 0 &&
            shape.sharedBytes <= device_.sharedBytesPerBlock,
        "{} cannot be launched with {} blocks of {} threads and {} shared bytes, in clusters of {}",
        name_, shape.blocks, shape.threads, shape.sharedBytes, shape.clusterBlocks);
    const auto resident = std::min<int64_t>(
        {device_.blocksPerMultiprocessor,
         device_.threadsPerMultiprocessor / roundUp(shape.threads, kWarpSize),
         device_.sharedBytesPerMultiprocessor / (shape.sharedBytes + kReservedSharedBytes)});
    return !shape.cooperative || shape.blocks <= resident * device_.multiprocessors;
  }

  bool launch(const LaunchShape& shape, void** arguments, void* /*stream*/) const override {
    std::vector<emulator::TensorMap> maps(shape.tensorMaps.size());
    for (size_t i = 0; i < maps.size(); ++i) {
      void*& argument = arguments[shape.tensorMaps[i].parameter];
      maps[i] = encoded(shape.tensorMaps[i], *static_cast<const char**>(argument));
      argument = &maps[i];
    }
    runGrid(name_, function_.entry, shape, arguments, orderSeed);
    return true;
  }

 private:
  const std::string name_;
  const HostFunction function_;
  const DeviceDescription& device_;
};

class Emulator final : public Device {
 public:
  Emulator() : Device(kEmulator, shrunkGpu()) {}

  std::shared_ptr<std::byte> allocate(int64_t bytes) override {
    return {static_cast<std::byte*>(operator new(bytes, kAlignment)),
            [](std::byte* memory) { operator delete(memory, kAlignment); }};
  }

  int64_t freeBytes() override { return sysconf(_SC_PHYS_PAGES) / 2 * sysconf(_SC_PAGESIZE); }

  void copy(void* to, const void* from, int64_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }

  void fill(void* to, uint8_t value, int64_t bytes) override { std::memset(to, value, bytes); }
  void synchronize() override {}

  std::vector<double> time(const std::function<void(void*)>& enqueue, int replays) override {
    using Clock = std::chrono::steady_clock;
    std::vector<double> times(replays);
    for (double& time : times) {
      const auto start = Clock::now();
      enqueue(nullptr);
      time = std::chrono::duration<double, std::micro>(Clock::now() - start).count();
    }
    return times;
  }

  std::string compiler() const override { return hostCompilerVersion(); }
  std::string identity() const override { return "emulator"; }
  std::string sharingObstacle() const override { return ""; }

 private:
  std::vector<BuiltKernel> build(const KernelCodes& codes) override {
    std::vector<BuiltKernel> results;
    for (HostFunction& function : compileForHost(codes)) {
      const KernelCode& code = *codes[results.size()];
      BuiltKernel& result = results.emplace_back(BuiltKernel{.error = function.error});
      if (function.entry == nullptr) continue;
      result.kernel =
          std::make_shared<EmulatedKernel>(code.name, std::move(function), description());
    }
    return results;
  }
};

}  // namespace

std::unique_ptr<Device> openEmulator() { return std::make_unique<Emulator>(); }

void setEmulatorSeed(uint64_t seed) { orderSeed = seed; }

}  // namespace braze
