#pragma once

#include <memory>

#include "runtime/device.h"

namespace braze {

/// The CUDA device of this ordinal. It works in the device's primary context, as PyTorch does, and
/// makes none until it is first given work.
[[nodiscard]] std::unique_ptr<Device> openGpu(DeviceIndex ordinal);

}  // namespace braze
