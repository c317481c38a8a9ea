#pragma once

namespace braze {

/// While one lives, an exit of the process waits before it destroys any static object. NVRTC and
/// the driver crash if theirs go away under another thread. Throws Error once the exit has begun.
class ExitGuard {
 public:
  ExitGuard();
  ExitGuard(const ExitGuard&) = delete;
  ExitGuard& operator=(const ExitGuard&) = delete;
  ~ExitGuard();
};

}  // namespace braze
