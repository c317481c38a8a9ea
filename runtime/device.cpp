#include "runtime/device.h"

#include <map>

#include "csrc/base/error.h"
#include "runtime/cuda/gpu.h"
#include "runtime/emulator/emulator.h"
#include "runtime/options.h"
#include "runtime/system/exit_guard.h"

namespace braze {
namespace {

std::unique_ptr<Device> open(DeviceIndex index) {
  if (index != kEmulator) return openGpu(index);
#if BRAZE_EMULATOR
  return openEmulator();
#else
  throw Error("this build of Braze has no emulator");
#endif
}

}  // namespace

Device& Device::at(DeviceIndex index) {
  static std::mutex mutex;
  static auto* const devices = new std::map<DeviceIndex, std::unique_ptr<Device>>;
  const std::lock_guard lock(mutex);
  std::unique_ptr<Device>& device = (*devices)[index];
  if (!device) device = open(index);
  return *device;
}

Device& Device::preferred() { return at(gpuCount() > 0 ? 0 : kEmulator); }

std::vector<BuiltKernel> Device::kernels(const KernelCodes& codes) {
  const ExitGuard guard;
  return cache_.get(codes, [this](const KernelCodes& missing) { return build(missing); });
}

bool isWorthTiming(const Device& device) {
  return device.index() != kEmulator || options().tuneEmulator;
}

}  // namespace braze
