// A replay file holds one concrete Fusion as text, with no data and no name from the user's model.
#pragma once

#include <string>

#include "csrc/ir/fusion.h"
#include "runtime/program.h"

namespace braze {

/// Writes a replay file into the cache folder and returns its path, or "" if it cannot be written.
std::string saveReplay(const Fusion& concrete, DeviceIndex device);

/// Plans, compiles and runs the file's Fusion on seeded inputs, on the first GPU or else the
/// emulator, and says what ran. Throws Error if the file is malformed or too large, and whatever
/// the Fusion's fault throws.
[[nodiscard]] std::string runReplay(const std::string& path);

}  // namespace braze
