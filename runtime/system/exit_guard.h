#pragma once

#include "csrc/base/error.h"

namespace braze {

class ExitingError : public Error {
 public:
  ExitingError() : Error("the process is exiting") {}
};

/// While one lives, an exit of the process waits before it destroys any static object. NVRTC and
/// the driver crash if theirs go away under another thread. Throws ExitingError once the exit has
/// begun.
class ExitGuard {
 public:
  ExitGuard();
  ExitGuard(const ExitGuard&) = delete;
  ExitGuard& operator=(const ExitGuard&) = delete;
  ~ExitGuard();
};

}  // namespace braze
