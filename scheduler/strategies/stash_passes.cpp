#include "scheduler/strategies/stash_passes.h"

#include <algorithm>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "scheduler/tally.h"

namespace braze {
namespace {

/// The copies are all under way at once, so deep unrolling pays only by saving joins of tuples.
constexpr int64_t kMaxUnroll = 4;
constexpr int64_t kMaxUnrollForTuples = 8;
/// For what the tally of the reductions' buffers misses.
constexpr int kSpareBytes = 1024;
/// What takes no more than this of a multiprocessor's registers is better held there.
constexpr double kShareForRegisters = 0.375;

constexpr int64_t kRingSteps = 3;
/// Where more blocks share a multiprocessor, some load while others compute.
constexpr int64_t kMostBlocksWithRing = 4;

/// How many steps fit in the shared memory of one of `together` blocks.
int64_t fittingSteps(const Tally& counts, int64_t together, const DeviceDescription& device) {
  const double room =
      real(device.sharedBytesPerMultiprocessor / together) - kReservedSharedBytes - kSpareBytes;
  return static_cast<int64_t>((room - counts.sharedBytes) / counts.stashBytesPerStep);
}

int64_t stepsToKeep(const Tiling& tiling, const Tally& counts, const DeviceDescription& device) {
  const int64_t fitting = fittingSteps(counts, std::max(1, tiling.residentBlocks), device);
  const int64_t steps = std::min(fitting, tiling.steps());
  const double bytes = counts.stashBytesPerStep * real(steps * tiling.clusterBlocks());
  const bool pays = fitting * (tiling.isCooperative() ? 2 : 1) >= tiling.steps() &&
                    bytes > kShareForRegisters * 4 * device.registersPerMultiprocessor;
  return pays ? steps : 0;
}

int64_t stepsOfRing(const Tiling& tiling, const Tally& counts, const DeviceDescription& device) {
  const int64_t together = ceilDiv(tiling.blocks(), device.multiprocessors);
  if (together > kMostBlocksWithRing || tiling.steps() <= kRingSteps) return 0;
  const int64_t steps = std::min(kRingSteps, fittingSteps(counts, together, device));
  return steps > 1 ? steps : 0;
}

}  // namespace

std::vector<Tiling> withStashes(const Problem& problem, const std::vector<Tiling>& tilings) {
  const DeviceDescription& device = problem.device;
  std::vector<Tiling> stashed;
  if (problem.sizes != Sizes::Exact || !device.copiesAsynchronously()) return stashed;
  const bool joinsTuples =
      anyOf(problem.work.collectives, [](const Collective& each) { return each.words > 1; });
  const auto isShallow = [&](const Band& band) {
    return band.unroll <= (joinsTuples ? kMaxUnrollForTuples : kMaxUnroll);
  };
  for (Tiling tiling : tilings) {
    if (tiling.product || tiling.steps() == 1 || !std::ranges::all_of(tiling.bands, isShallow))
      continue;
    const Tally counts = tally(problem.work, tiling, problem.sizes, device, {});
    if (counts.stashBytesPerStep == 0) continue;
    tiling.stashedSteps = static_cast<int>(
        (counts.hasSecondPass ? stepsToKeep : stepsOfRing)(tiling, counts, device));
    // A grid would otherwise wait for those loads after its barrier, with nothing else to do.
    tiling.loadsEarly = counts.hasSecondPass && tiling.isCooperative();
    if (tiling.stashedSteps > 0) stashed.push_back(std::move(tiling));
  }
  return stashed;
}

}  // namespace braze
