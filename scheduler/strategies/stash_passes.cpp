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

}  // namespace

std::vector<Tiling> withStashes(const Problem& problem, const std::vector<Tiling>& tilings) {
  const DeviceDescription& device = problem.device;
  std::vector<Tiling> stashed;
  if (problem.sizes != Sizes::Exact || !device.copiesAsynchronously() || problem.work.passes() < 2)
    return stashed;
  const double registerBytes = 4.0 * device.registersPerMultiprocessor;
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
    const int room = device.sharedBytesPerMultiprocessor / std::max(1, tiling.residentBlocks) -
                     kReservedSharedBytes - kSpareBytes;
    const auto fitting =
        static_cast<int64_t>((room - counts.sharedBytes) / counts.stashBytesPerStep);
    if (fitting * (tiling.isCooperative() ? 2 : 1) < tiling.steps()) continue;
    tiling.stashedSteps = static_cast<int>(std::min(fitting, tiling.steps()));
    const double bytes =
        counts.stashBytesPerStep * tiling.stashedSteps * real(tiling.clusterBlocks());
    if (bytes <= kShareForRegisters * registerBytes) continue;
    // A grid would otherwise wait for those loads after its barrier, with nothing else to do.
    tiling.loadsEarly = tiling.isCooperative();
    stashed.push_back(std::move(tiling));
  }
  return stashed;
}

}  // namespace braze
