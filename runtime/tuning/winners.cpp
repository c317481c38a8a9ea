#include "runtime/tuning/winners.h"

#include <fmt/core.h>

#include "csrc/ir/text.h"
#include "runtime/disk_cache.h"
#include "runtime/tuning/messages.h"

namespace braze {
namespace {

std::string keyOf(const Fusion& concrete, const Device& device) {
  const DeviceDescription& description = device.description();
  return fmt::format("winner on {} with {} multiprocessors, by {}\n{}", description.name,
                     description.multiprocessors, device.compiler(), toString(concrete));
}

}  // namespace

void storeWinner(const Fusion& concrete, const Device& device, const Winner& winner) {
  StoredPlan stored{.scratchBytes = winner.plan.scratchBytes,
                    .digest = digestOf(encode(winner.lowered))};
  for (const auto& [schedule, inputs, outputs, scalars] : winner.plan.segments) {
    stored.segments.push_back(
        {toString(schedule.fusion()), toString(schedule), inputs, outputs, scalars});
  }
  writeCache(keyOf(concrete, device), encode(stored));
}

std::optional<Winner> loadWinner(const Fusion& concrete, const Device& device) {
  const auto bytes = readCache(keyOf(concrete, device));
  if (!bytes) return std::nullopt;
  try {
    const auto stored = decode<StoredPlan>(*bytes);
    Plan plan{.scratchBytes = stored.scratchBytes};
    for (const auto& [fusion, schedule, inputs, outputs, scalars] : stored.segments) {
      plan.segments.push_back(
          {parseSchedule(parseFusion(fusion), schedule), inputs, outputs, scalars});
    }
    LoweredPlan lowered = lowerPlan(plan, device.description());
    if (digestOf(encode(lowered)) != stored.digest) return std::nullopt;
    return Winner{std::move(plan), std::move(lowered)};
  } catch (const std::exception&) {
    // Another build of this version wrote it.
    return std::nullopt;
  }
}

}  // namespace braze
