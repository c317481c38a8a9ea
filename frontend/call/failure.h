#pragma once

#include <c10/core/Device.h>

#include <string>

#include "csrc/ir/fusion.h"

namespace braze::frontend {

/// To be called while an exception from compiling or launching is handled. Throws it on if it is
/// the user's to see (PyTorch's own, or a write that cannot be undone) or Braze is strict.
/// Otherwise warns once of this cause, saves `fusion` for replay if it is given, and returns the
/// cause.
std::string absorbFailure(const Fusion* fusion, c10::Device device);

}  // namespace braze::frontend
