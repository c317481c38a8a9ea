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

/// An ExitGuard that a fork waits for too, since the child could never take the locks that a
/// library holds on another thread. It may end on another thread than it began on.
class BackgroundWork {
 public:
  BackgroundWork();
  BackgroundWork(const BackgroundWork&) = delete;
  BackgroundWork& operator=(const BackgroundWork&) = delete;
  ~BackgroundWork();

 private:
  ExitGuard exit_;
};

}  // namespace braze
