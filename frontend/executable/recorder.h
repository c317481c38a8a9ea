#pragma once

#include <map>
#include <string>

#include "frontend/executable/executable.h"

namespace braze::frontend {

/// Why each of these instructions of a routine cannot be replayed.
using Obstacles = std::map<int, std::string>;

struct Recording {
  Executable executable;  ///< of no use if there are obstacles
  Obstacles obstacles;
};

/// Runs the routine, as `run` does, and notes its steps. `signature` is that of the arguments.
[[nodiscard]] Recording runAndRecord(const Routine& routine, const Signature& signature,
                                     c10::Device device, Stack& stack);

}  // namespace braze::frontend
