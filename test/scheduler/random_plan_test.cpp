#include <gtest/gtest.h>

#include <map>
#include <tuple>

#include "codegen/generate.h"
#include "csrc/analysis/memory_order.h"
#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "csrc/ir/text.h"
#include "csrc/ops/ops.h"
#include "scheduler/candidates.h"
#include "scheduler/prepare.h"
#include "test/support/agreement.h"
#include "test/support/patterns.h"
#include "test/support/random_fusion.h"
#include "test/support/seeds.h"

namespace braze::test {
namespace {

TEST(RandomPlans, FirstChoicesAgreeWithTheReference) {
  std::vector<Case> cases;
  for (int seed = 0; seed < casesToDraw(80); ++seed) {
    Dice dice(seed);
    cases.push_back({"seed " + std::to_string(seed), randomFusion(dice, 7, /*overwrites=*/true)});
  }
  expectAgreement(cases);
}

TEST(RandomPlans, PlainFormsAndCandidatesAgreeWithTheReference) {
  std::vector<Case> cases;
  for (int seed = 0; seed < casesToDraw(50); ++seed) {
    Dice dice(1'000'000 + seed);
    const Fusion fusion = randomFusion(dice, 6, /*overwrites=*/true);
    Plan plan = dice.oneIn(5) ? plainPlan(fusion, deviceDescription())
                              : dice.among(candidatePlans(fusion, deviceDescription()));
    for (Segment& segment : plan.segments)
      segment.schedule =
          dice.among(candidateSchedules(segment.schedule.fusion(), deviceDescription()));
    cases.push_back({"seed " + std::to_string(seed), fusion, plan});
  }
  expectAgreement(cases);
}

TEST(RandomPlans, EveryStrategyAgreesWithTheReference) {
  std::map<std::string_view, int> wanted;
  for (const std::string_view name :
       {"pointwise", "tiled", "transpose", "reduce_rows", "held_rows", "grid_rows",
        "reduce_columns", "held_columns", "grid_columns", "rows_and_columns", "scan_rows",
        "scan_columns", "cluster_rows", "cluster_columns"}) {
    if (!name.starts_with("cluster") || deviceDescription().maxClusterBlocks > 1)
      wanted[name] = casesToDraw(4);
  }
  std::vector<Case> cases;
  for (int seed = 0; !wanted.empty(); ++seed) {
    ASSERT_LT(seed, casesToDraw(5000)) << wanted.begin()->first << " is never proposed";
    Dice dice(2'000'000 + seed);
    const auto fusion = std::make_shared<const Fusion>(
        prepareForScheduling(randomFusion(dice, 5, /*overwrites=*/false)));
    const auto proposed = filtered(
        rankTilings(*fusion, deviceDescription(), dice.oneIn(2) ? Sizes::Class : Sizes::Exact)
            .tilings,
        [&](const RankedTiling& entry) { return wanted.contains(entry.tiling.strategy); });
    if (proposed.empty()) continue;
    const RankedTiling chosen = dice.among(proposed);
    if (--wanted[chosen.tiling.strategy] == 0) wanted.erase(chosen.tiling.strategy);
    cases.push_back(scheduled("seed " + std::to_string(seed),
                              applyTiling(fusion, *chosen.work, chosen.tiling)));
  }
  expectAgreement(cases);
}

/// An input and a result in any two layouts, with a softmax, a reshape or a sum between them.
Fusion changeOfLayout(Dice& dice) {
  Dims sizes(2 + dice.below(3));
  for (int64_t& size : sizes)
    size = dice.among<int64_t>({1, 2, 3, 4, 6, 7, 12, 16, 21, 32}) * (count(sizes) == 2 ? 9 : 1);
  Fusion fusion;
  const auto dtype = dice.among<DataType>({DataType::Float16, DataType::Float32});
  TensorView x = denseInput(fusion, dtype, sizes, dice.permutation(count(sizes))) * 2;
  if (dice.oneIn(2)) x = softmax(x, dice.below(x.rank()));
  if (dice.oneIn(2) && x.rank() > 2) x = reshape(x, {x.size(0), product(sizes) / sizes[0]});
  if (dice.oneIn(3) && x.rank() > 2) x = sum(x, {dice.below(x.rank())}, dice.oneIn(2));
  if (dice.oneIn(4)) fusion.output(x + 1.0);
  fusion.output(x, toShape(denseStrides(x.node().sizes(), dice.permutation(x.rank()))));
  return fusion;
}

TEST(RandomPlans, StagedStoresAllLowerAndAgreeWithTheReference) {
  std::vector<Case> cases;
  for (int seed = 0; count(cases) < casesToDraw(30); ++seed) {
    ASSERT_LT(seed, casesToDraw(500)) << "stores are seldom staged";
    Dice dice(3'000'000 + seed);
    const auto fusion = std::make_shared<const Fusion>(prepareForScheduling(changeOfLayout(dice)));
    const auto staged =
        filtered(rankTilings(*fusion, deviceDescription(), Sizes::Exact).tilings,
                 [](const RankedTiling& entry) { return entry.tiling.stagesStores; });
    for (int i = 0; i < std::min(count(staged), 8); ++i) {
      const RankedTiling chosen = dice.among(staged);
      const Schedule schedule = applyTiling(fusion, *chosen.work, chosen.tiling).specialize();
      EXPECT_NO_THROW(std::ignore = generateKernel(schedule, deviceDescription()))
          << toString(*fusion) << toString(schedule);
      if (i == 0) cases.push_back(scheduled("seed " + std::to_string(seed), schedule));
    }
  }
  expectAgreement(cases);
}

TEST(RandomPlans, EveryTilingOfAReductionBesideAnOverwriteLowers) {
  for (int seed = 0; seed < casesToDraw(12); ++seed) {
    Dice dice(4'000'000 + seed);
    const Dims sizes = {dice.among<int64_t>({64, 1024}), dice.among<int64_t>({96, 1024})};
    const auto dtype = dice.among<DataType>({DataType::Float16, DataType::Float32});
    Fusion update;
    const TensorView x = denseInput(update, dtype, sizes, dice.permutation(2));
    update.output(sum(x, {dice.below(2)}, dice.oneIn(2)));
    update.write(x, x * denseInput(update, dtype, sizes, dice.permutation(2)));
    const auto fusion = std::make_shared<const Fusion>(prepareForScheduling(update));
    for (const RankedTiling& each : rankTilings(*fusion, {}, Sizes::Class).tilings) {
      const Schedule schedule = applyTiling(fusion, *each.work, each.tiling);
      ASSERT_NO_THROW(std::ignore = generateKernel(schedule, {}))
          << toString(*fusion) << toString(schedule);
    }
  }
}

TEST(RandomPlans, RowsTooLongForABlockAreSummedInStripsWithTheirColumns) {
  EXPECT_TRUE(anyOf(candidatePlans(rowAndColumnSums(500, 40'000), {}), [](const Plan& plan) {
    return plan.segments[0].schedule.strategy() == "rows_and_columns";
  }));
  Fusion fusion = rowAndColumnSums(12, 5000);
  fusion.output(amax(exp(TensorView(fusion, fusion.inputs()[0])), {1}));
  const Fusion strips = prepareForScheduling(fusion, LongReductions::InStrips);
  for (TensorId id = 0; id < strips.size(); ++id) EXPECT_LT(strips[id].reducedElements(), 5000);
  expectAgreement({{"strips", fusion, choosePlan(strips, deviceDescription(), Sizes::Exact)}});
}

TEST(RandomPlans, EveryFormOfALongReductionAgreesWithTheReference) {
  Fusion extremes;
  const TensorView x = denseInput(extremes, DataType::Float32, {6000, 6});
  extremes.output(maxWithIndex(x, {0, 1}).index);
  std::vector<Case> cases = {{"scan", runningSum({2, 40'001}, 1)}};
  for (const Fusion& fusion :
       {extremes, dot({40'000}, {0}, DataType::Float32), imageNorm({6, 24, 16, 20}, 0, true),
        imageNorm({2, 24, 32, 40}, 4, true)}) {
    EXPECT_FALSE(prepareForScheduling(fusion, LongReductions::InChunks) ==
                 prepareForScheduling(fusion, LongReductions::Whole));
    cases.push_back({"plain, in chunks", fusion, plainPlan(fusion, deviceDescription())});
    for (const Plan& plan : candidatePlans(fusion, deviceDescription()))
      cases.push_back({"candidate", fusion, plan});
  }
  expectAgreement(cases);
}

}  // namespace
}  // namespace braze::test
