#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "codegen/generate.h"
#include "csrc/ir/fusion.h"
#include "runtime/call_arguments.h"
#include "runtime/device.h"
#include "scheduler/plan.h"
#include "scheduler/schedule.h"

namespace braze {

/// What `explain` shows of one kernel.
struct KernelReport {
  Segment segment;  ///< what it computes, and how
  GeneratedKernel kernel;
  std::string ptx;  ///< for the device's architecture; the emulator's is sm_90
  int registers = 0;
  int spilledBytes = 0;
  int64_t bytesMoved = 0;                   ///< of its inputs and outputs, each counted once
  std::optional<double> microseconds;       ///< if it was timed
  std::optional<double> floorMicroseconds;  ///< `bytesMoved` at the speed of a large copy
};

/// A concrete Fusion, planned and compiled, with its launches bound ahead. Copies share all that,
/// and so do Programs of equal Fusions that have no schedule by hand.
class Program {
 public:
  /// Runs `schedule`, or else a stored tuning winner, or else the cost model's first choice.
  Program(Fusion concrete, DeviceIndex device, const Schedule* schedule = nullptr);

  [[nodiscard]] const Fusion& fusion() const;
  /// How many a call launches.
  [[nodiscard]] int kernels() const;
  /// Whether a tuning winner runs.
  [[nodiscard]] bool isTuned() const;
  /// Searches for a winner now, unless it has one or tuning does not apply to it.
  void tune() const;

  /// Launches the kernels. Any number of threads may call it at once. If it throws anything but
  /// IndexError or PartialCallError, no input has been written.
  void run(const CallArguments& arguments) const;

  /// The kernels that run now, in order. If `timed`, those on a GPU are timed in the tuning worker.
  [[nodiscard]] std::vector<KernelReport> explain(bool timed) const {
    return explain({*this}, timed)[0];
  }
  /// The same for each of `programs`, whose kernels are compiled side by side.
  [[nodiscard]] static std::vector<std::vector<KernelReport>> explain(
      const std::vector<Program>& programs, bool timed);

  class State;

 private:
  std::shared_ptr<State> state_;
};

/// Starts to load NVRTC in the background, so that the first Program for a GPU waits less.
void warmUpCompiler();

}  // namespace braze
