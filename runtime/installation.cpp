#include "runtime/installation.h"

#include <unistd.h>

#include <functional>

#include "csrc/base/check.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/disk_cache.h"
#include "runtime/tuning/worker.h"

namespace braze {
namespace {

constexpr int kOldestArchitecture = 75;

std::string describeDriver() {
  const int version = driverVersion();
  return fmt::format("for CUDA {}.{}", version / 1000, version % 1000 / 10);
}

std::string describeGpu(const Device& device) {
  const DeviceDescription& gpu = device.description();
  check(gpu.architecture >= kOldestArchitecture, "{} is older than sm_{}", gpu.name,
        kOldestArchitecture);
  const std::string obstacle = device.sharingObstacle();
  return fmt::format("{}, sm_{}, {} multiprocessors, {}clusters{}", gpu.name, gpu.architecture,
                     gpu.multiprocessors, gpu.maxClusterBlocks > 1 ? "" : "no ",
                     obstacle.empty() ? "" : "; no tuning, since " + obstacle);
}

std::string describeWorker() {
  std::string path = Worker::path();
  checkSystem(access(path.c_str(), X_OK) == 0, "run it");
  return path;
}

std::string describeCache() {
  const std::string folder = cachePath("");
  check(!folder.empty() && access(folder.c_str(), W_OK) == 0, "there is none that can be written");
  const CacheUsage usage = cacheUsage();
  return fmt::format("{}, {} of {} MB", usage.folder, usage.bytes >> 20, usage.limitBytes >> 20);
}

}  // namespace

std::vector<InstalledPart> describeInstallation() {
  std::vector<InstalledPart> parts = {{"Braze", BRAZE_VERSION}};
  const auto add = [&](const std::string& name, const std::function<std::string()>& describe) {
    try {
      parts.push_back({name, describe()});
    } catch (const std::exception& error) {
      parts.push_back({name, error.what(), false});
    }
  };
  add("CUDA driver", describeDriver);
  for (int gpu = 0; gpu < gpuCount(); ++gpu) {
    add(fmt::format("GPU {}", gpu), [&] { return describeGpu(Device::at(gpu)); });
  }
  add("NVRTC", [] { return nvrtcVersion() + ", " + nvrtcPath(); });
  add("Emulator", [] { return "with " + Device::at(kEmulator).compiler(); });
  add("Tuning worker", describeWorker);
  add("Cache", describeCache);
  return parts;
}

}  // namespace braze
