#pragma once

#include <cstddef>

namespace braze {

/// A stack on which a function runs until it switches to another fiber. A fiber is never unwound,
/// so nothing that lives on it across a switch may have a destructor.
class Fiber {
 public:
  /// Stands for the thread's own stack until `restart` gives it one.
  Fiber() = default;
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  /// Forgets what ran here. The next switch to this fiber calls `body`, which must not return.
  void restart(void (*body)());
  /// Leaves this fiber, which is the one that runs, for `next`, until some fiber switches back.
  void switchTo(Fiber& next);

 private:
  struct Switch;

  std::byte* stack_ = nullptr;
  void* context_ = nullptr;
  void (*body_)() = nullptr;
};

}  // namespace braze
