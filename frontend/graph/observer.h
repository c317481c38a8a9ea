#pragma once

#include <memory>
#include <span>

#include "frontend/call/launcher.h"
#include "frontend/call/scalar_source.h"
#include "frontend/graph/routine.h"

namespace braze::frontend {

/// Sees all the work of the routines that one thread runs, down to each launch and operator.
class Observer {
 public:
  struct Kernels {
    std::shared_ptr<const Launcher> launcher;
    const Signature& signature;  ///< of the group
    std::span<const ScalarSource> scalars;
    const FusionArguments& arguments;
    const Tensors& outputs;
    bool isDonated;  ///< what it writes, since the call held the only reference to that
  };

  virtual ~Observer() = default;

  virtual void enter(const Instruction& instruction) = 0;
  /// Makes the call, which is not that of a group.
  virtual void call(const Instruction& instruction, Stack& stack) = 0;
  virtual void noteKernels(const Kernels& kernels) = 0;
  virtual void noteFallback() = 0;

  /// This thread's, or null.
  static Observer*& active() {
    static thread_local Observer* observer = nullptr;
    return observer;
  }
};

}  // namespace braze::frontend
