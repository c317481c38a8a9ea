#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/emulator/interface.h"
#include "runtime/kernel.h"

namespace braze {

/// What every library of emulated kernels is connected to.
[[nodiscard]] emulator::Interface& emulatorInterface();

/// Runs all threads of one launch, in an order that follows from `seed`. Launches take turns.
/// Throws IndexError for a failed assertion, and InternalError for a bad access or a deadlock.
void runGrid(std::string_view name, emulator::Entry entry, const LaunchShape& shape,
             void** arguments, uint64_t seed);

}  // namespace braze
