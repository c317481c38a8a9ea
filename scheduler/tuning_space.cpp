#include "csrc/base/containers.h"
#include "scheduler/tuning.h"

namespace braze {

std::vector<Segmentation> searchSpace(const Fusion& concrete, const DeviceDescription& device) {
  const auto alternativesTo = [&](const Segment& segment) {
    return filtered(
        candidateSchedules(segment.schedule.fusion(), device),
        [&](const Schedule& other) { return other.steps() != segment.schedule.steps(); });
  };
  return mapped(candidatePlans(concrete, device), [&](const Plan& plan) {
    return Segmentation{plan, mapped(plan.segments, alternativesTo)};
  });
}

}  // namespace braze
