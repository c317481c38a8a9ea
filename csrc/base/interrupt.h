// Lets Ctrl-C end long work. Loops that may run long, and waits, call `checkInterrupt`.
#pragma once

#include <atomic>
#include <chrono>

namespace braze {

/// It is no std::exception, so that nothing takes it for a failure of Braze's and carries on.
struct Interrupted {};

/// How long a wait may go without a check.
inline constexpr std::chrono::milliseconds kInterruptPeriod{50};

/// `isRequested` is asked on the process's main thread, at most once in each period.
void setInterruptSource(bool (*isRequested)());

/// Throws Interrupted if this thread's work is to end.
void checkInterrupt();

/// While one lives, `checkInterrupt` throws nothing on this thread: for waits in destructors.
class DeferredInterrupt {
 public:
  DeferredInterrupt();
  DeferredInterrupt(const DeferredInterrupt&) = delete;
  DeferredInterrupt& operator=(const DeferredInterrupt&) = delete;
  ~DeferredInterrupt();
};

/// While one lives, this thread shares `flag` with others that work for the same caller: it is set
/// when one of them is interrupted, and then interrupts the rest.
class SharedInterrupt {
 public:
  explicit SharedInterrupt(std::atomic<bool>& flag);
  SharedInterrupt(const SharedInterrupt&) = delete;
  SharedInterrupt& operator=(const SharedInterrupt&) = delete;
  ~SharedInterrupt();

  /// The flag that this thread shares, or null.
  [[nodiscard]] static std::atomic<bool>* current();

 private:
  std::atomic<bool>* outer_;
};

}  // namespace braze
