#include <gmock/gmock.h>

#include "codegen/generate.h"
#include "csrc/base/containers.h"
#include "scheduler/candidates.h"
#include "scheduler/prepare.h"
#include "scheduler/tally.h"
#include "test/support/agreement.h"
#include "test/support/patterns.h"

namespace braze::test {
namespace {

using testing::HasSubstr;

TEST(Stashes, AgreeWithTheReferenceWhetherTheyHoldAllStepsOrSome) {
  if (!deviceDescription().copiesAsynchronously()) GTEST_SKIP() << "the device has no cp.async";
  std::vector<Case> cases;
  for (const Fusion& pattern : {scaledSoftmax({2, 20'008}, 1), scaleByLargest(240, 520),
                                imageNorm({8, 32, 30, 30}, 0, true), addLayerNorm(2, 9000),
                                scaledSoftmax({3, 20'003}, 1)}) {
    const auto fusion = std::make_shared<const Fusion>(prepareForScheduling(pattern));
    std::vector<std::string_view> seen;
    for (RankedTiling entry : rankTilings(*fusion, deviceDescription(), Sizes::Exact).tilings) {
      const double bytes = tally(*entry.work, entry.tiling, Sizes::Exact, deviceDescription(), {})
                               .stashBytesPerStep *
                           real(entry.tiling.steps());
      if (bytes == 0 || bytes > 96 * 1024 || contains(seen, entry.tiling.strategy)) continue;
      seen.push_back(entry.tiling.strategy);
      for (const int64_t steps : {entry.tiling.steps(), int64_t{1}}) {
        entry.tiling.stashedSteps = static_cast<int>(steps);
        cases.push_back(scheduled(std::string(seen.back()),
                                  applyTiling(fusion, *entry.work, entry.tiling).specialize()));
      }
    }
    EXPECT_FALSE(seen.empty());
  }
  for (const auto& kernels : expectAgreement(cases))
    EXPECT_THAT(kernels[0].source, HasSubstr("awaitStash("));
}

TEST(Stashes, RunAheadOfASinglePassAsARing) {
  if (!deviceDescription().copiesAsynchronously()) GTEST_SKIP() << "the device has no cp.async";
  std::vector<Case> cases;
  for (const Fusion& pattern :
       {dot({3, 20'004}, {1}, DataType::BFloat16), layerNormBackward(300, 264),
        rowAndColumnSums(500, 200), runningSum({3, 9000}, 1)}) {
    const auto fusion = std::make_shared<const Fusion>(prepareForScheduling(pattern));
    auto rings = filtered(rankTilings(*fusion, deviceDescription(), Sizes::Exact).tilings,
                          [](const RankedTiling& entry) { return entry.tiling.stashedSteps > 0; });
    ASSERT_FALSE(rings.empty());
    rings.back().tiling.stashedSteps = 2;
    for (const RankedTiling& entry : {rings.front(), rings.back()}) {
      cases.push_back(scheduled(std::string(entry.tiling.strategy),
                                applyTiling(fusion, *entry.work, entry.tiling).specialize()));
    }
  }
  for (const auto& kernels : expectAgreement(cases))
    EXPECT_THAT(kernels[0].source, HasSubstr("  awaitCopies<"));
}

TEST(Stashes, AreProposedForAChannelNormAndFitOnAnH200) {
  const Plan plan = choosePlan(imageNorm({64, 256, 28, 28}, 0, true), {}, Sizes::Exact);
  const auto stashing = filtered(candidateSchedules(plan.segments[0].schedule.fusion(), {}),
                                 [](const Schedule& each) { return each.stashedSteps() > 0; });
  ASSERT_FALSE(stashing.empty());
  for (const Schedule& schedule : stashing) {
    EXPECT_LE((generateKernel(schedule, {}).sharedBytes + kReservedSharedBytes) *
                  std::max(1, schedule.residentBlocks()),
              DeviceDescription().sharedBytesPerMultiprocessor);
  }
  EXPECT_EQ(nvrtcErrors(generateKernel(stashing[0], {}), 90), "");
  EXPECT_EQ(nvrtcErrors(generateKernel(Schedule(stashing[0]).stash(1), {}), 80), "");
}

}  // namespace
}  // namespace braze::test
