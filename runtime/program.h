#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "codegen/generate.h"
#include "csrc/ir/fusion.h"
#include "scheduler/schedule.h"

namespace braze {

/// Where kernels run: a CUDA device by its ordinal, or the emulator, on host memory.
using DeviceIndex = int;
inline constexpr DeviceIndex kEmulator = -1;

/// Everything that differs between the calls of one Program.
struct CallArguments {
  std::span<void* const> inputs;
  std::span<void* const> outputs;  ///< one for each Output; unread where it overwrites an input
  std::span<const Number> scalars;
  void* scratch = nullptr;  ///< `Program::scratchBytes()`, aligned to 16, not initialised
  RandomState random;
  void* stream = nullptr;  ///< a CUstream of the Program's device
};

/// A concrete Fusion, planned and compiled, with its launches bound ahead.
class Program {
 public:
  /// Runs a stored tuning winner, or else the cost model's first choice, or else `schedule`.
  Program(Fusion concrete, DeviceIndex device, const Schedule* schedule = nullptr);
  ~Program();

  [[nodiscard]] const Fusion& fusion() const;
  /// Never changes, whatever tuning finds later.
  [[nodiscard]] int64_t scratchBytes() const;

  /// Launches the kernels. Any number of threads may call it at once.
  void run(const CallArguments& arguments) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace braze
