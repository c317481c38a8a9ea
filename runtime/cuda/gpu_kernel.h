#pragma once

#include <memory>
#include <string>

#include "runtime/cuda/driver.h"
#include "runtime/kernel.h"
#include "scheduler/device_description.h"

namespace braze {

/// Loads `binary`, which is `code` compiled, into `context`. A graph may be under capture.
[[nodiscard]] std::shared_ptr<const LoadedKernel> loadKernel(const KernelCode& code,
                                                             const std::string& binary,
                                                             CUcontext context,
                                                             const DeviceDescription& device);

}  // namespace braze
