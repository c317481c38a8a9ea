// Runs CUDA source on the host, to test it and to look at it. It is no back end for CPUs.
#pragma once

#include <cstdint>
#include <memory>

#include "runtime/device.h"

namespace braze {

/// An H200 with so few multiprocessors that small tensors fill it.
[[nodiscard]] std::unique_ptr<Device> openEmulator();

/// Chooses the order in which blocks and threads run from now on.
void setEmulatorSeed(uint64_t seed);

}  // namespace braze
