#pragma once

#include <memory>
#include <vector>

#include "runtime/call_arguments.h"
#include "runtime/device.h"
#include "runtime/lowered_plan.h"

namespace braze {

/// The kernels of a plan, loaded, with all that does not differ between calls worked out.
class LaunchPlan {
 public:
  /// Throws InternalError if a kernel does not compile or load.
  LaunchPlan(const LoweredPlan& plan, Device& device);

  /// Whether the device can hold each launch, by the kernels' real needs. If not, it must not run.
  [[nodiscard]] bool fits() const { return fits_; }
  [[nodiscard]] const LoadedKernel& kernel(int position) const {
    return *launches_[position].kernel;
  }

  /// Takes no lock and allocates nothing but the scratch. False, with no input written, if the
  /// driver refuses a cooperative launch.
  [[nodiscard]] bool run(const CallArguments& call) const;

 private:
  struct Launch {
    std::shared_ptr<const LoadedKernel> kernel;
    LaunchShape shape;
    std::vector<Binding> bindings;
    bool followsWrite;  ///< an earlier kernel writes an input

    bool start(const CallArguments& call, void* scratch) const;
  };

  [[nodiscard]] std::vector<ScalarParameter> scalarParameters() const;

  std::vector<Launch> launches_;
  int64_t scratchBytes_;
  bool fits_ = true;
};

/// Builds the kernels of many plans together, which is far quicker than plan by plan. A kernel
/// that fails is reported when its LaunchPlan is made.
void buildKernels(const std::vector<LoweredPlan>& plans, Device& device);

}  // namespace braze
