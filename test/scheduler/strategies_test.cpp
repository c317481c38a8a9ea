#include <gtest/gtest.h>

#include "codegen/generate.h"
#include "csrc/base/containers.h"
#include "csrc/ops/ops.h"
#include "scheduler/candidates.h"
#include "scheduler/prepare.h"
#include "test/support/agreement.h"
#include "test/support/patterns.h"

namespace braze::test {
namespace {

using enum DataType;

struct Example {
  std::string strategy;
  Fusion fusion;
  bool needsClusters = false;
};

std::vector<Example> examples() {
  return {{"pointwise", biasGelu(37, 131)},
          {"pointwise", swiglu(20, 72)},
          {"tiled", pairwiseDistance(70, 300)},
          {"tiled", biasGelu(5, 2101)},
          {"held_rows", scaledSoftmax({5, 2101}, 1)},
          {"transpose", plusTransposed(136, 72)},
          {"reduce_rows", dot({300, 3}, {1}, Float32)},
          {"reduce_rows", dot({5, 5000}, {1}, BFloat16)},
          {"reduce_rows", nearestCentre(150)},
          {"held_rows", addLayerNorm(9, 768)},
          {"held_rows", maskedSoftmax(2, 1, 37)},
          {"held_rows", normRope({2, 5, 3, 32})},
          {"cluster_rows", scaledSoftmax({2, 9000}, 1), true},
          {"cluster_rows", imageNorm({40, 2, 12, 14}, 0, false), true},
          {"grid_rows", dot({9001}, {0}, Float32)},
          {"grid_rows", scaleByLargest(24, 520)},
          {"reduce_columns", dot({3, 300, 40}, {1}, BFloat16)},
          {"held_columns", scaledSoftmax({2, 21, 136}, 1)},
          {"cluster_columns", dot({900, 24}, {0}, Float32), true},
          {"grid_columns", imageNorm({4, 32, 15, 15}, 0, true)},
          {"rows_and_columns", rowAndColumnSums(300, 200)},
          {"rows_and_columns", layerNormBackward(70, 264)},
          {"rows_and_columns", sumsBySample({2, 150, 72})},
          {"rows_and_columns", sumsBySample({11, 40, 20})},
          {"scan_rows", runningSum({3, 5000}, 1)},
          {"scan_rows", runningShare(5, 300, false)},
          {"scan_rows", runningShare(2, 20'000, false)},
          {"scan_rows", runningShare(72, 200, true)},
          {"scan_columns", runningShare(140, 50, true)},
          {"scan_columns", runningSum({50, 140}, 0)}};
}

std::vector<Schedule> schedulesOf(const Example& example, const DeviceDescription& device,
                                  Sizes sizes) {
  const auto fusion = std::make_shared<const Fusion>(prepareForScheduling(example.fusion));
  std::vector<Schedule> schedules;
  for (const RankedTiling& ranked : rankTilings(*fusion, device, sizes).tilings) {
    if (ranked.tiling.strategy == example.strategy)
      schedules.push_back(applyTiling(fusion, *ranked.work, ranked.tiling));
  }
  return schedules;
}

class Strategies : public testing::TestWithParam<bool> {};

TEST_P(Strategies, AgreeWithTheReference) {
  const bool needsClusters = GetParam();
  if (needsClusters && deviceDescription().maxClusterBlocks == 1)
    GTEST_SKIP() << "the device has no clusters";
  std::vector<Case> cases;
  for (const Example& example : examples()) {
    if (example.needsClusters != needsClusters) continue;
    const std::vector<Schedule> general = schedulesOf(example, deviceDescription(), Sizes::Class);
    std::vector<Schedule> exact = schedulesOf(example, deviceDescription(), Sizes::Exact);
    ASSERT_FALSE(general.empty() || exact.empty()) << example.strategy;
    cases.push_back(scheduled(example.strategy, general[0]));
    cases.push_back(scheduled(example.strategy, exact[exact.size() / 2].specialize()));
  }
  expectAgreement(cases);
}

INSTANTIATE_TEST_SUITE_P(, Strategies, testing::Bool(), [](const auto& info) {
  return info.param ? "InClusters" : "InBlocksAndGrids";
});

/// Checks a few of the exact Tilings that are `wanted`, of which there must be some.
void expectAgreementOfSome(const Fusion& given, const std::function<bool(const Tiling&)>& wanted) {
  const auto fusion = std::make_shared<const Fusion>(prepareForScheduling(given));
  const auto chosen = filtered(rankTilings(*fusion, deviceDescription(), Sizes::Exact).tilings,
                               [&](const RankedTiling& ranked) { return wanted(ranked.tiling); });
  ASSERT_FALSE(chosen.empty());
  std::vector<Case> cases;
  for (size_t i = 0; i < std::min<size_t>(chosen.size(), 16); i += 4) {
    cases.push_back(scheduled(std::string(chosen[i].tiling.strategy),
                              applyTiling(fusion, *chosen[i].work, chosen[i].tiling).specialize()));
  }
  expectAgreement(cases);
}

TEST(RowsThatShareATensor, GoToOneThreadAndAgreeWithTheReference) {
  Fusion distances;
  const TensorView gaps =
      denseInput(distances, Float32, {301, 1, 72}) - denseInput(distances, Float32, {12, 72});
  distances.output(sum(abs(gaps), {2}));
  expectAgreementOfSome(distances, [](const Tiling& tiling) {
    return tiling.strategy == "reduce_rows" && tiling.bands[1].vector == 4;
  });
}

TEST(RowsThatShareATensor, StayInTheirBatchAndAgreeWithTheReference) {
  expectAgreementOfSome(maskedSoftmax(3, 2, 37), [](const Tiling& tiling) {
    return tiling.strategy == "held_rows" && tiling.bands.size() == 3;
  });
}

TEST(MixedLayouts, AreTransposedInTheRegistersOfAReduction) {
  Fusion fusion;
  const TensorView x = denseInput(fusion, BFloat16, {200, 72});
  fusion.output(sum(x * transpose(denseInput(fusion, BFloat16, {72, 200}), 0, 1), {0}));
  expectAgreementOfSome(fusion, [](const Tiling& tiling) {
    return tiling.strategy == "reduce_columns" && tiling.bands[1].vector > 1;
  });
}

TEST(MixedLayouts, AreTransposedInTheRegistersOfAScan) {
  expectAgreementOfSome(runningShare(72, 200, true), [](const Tiling& tiling) {
    return tiling.strategy == "scan_rows" && tiling.bands[1].vector > 1;
  });
}

TEST(Scans, TakeSeveralStretchesAtOnceInAWarpAndInABlock) {
  for (const int64_t length : {194, 5001}) {
    for (const bool inWarp : {true, false}) {
      expectAgreementOfSome(runningShare(5, length, false), [&](const Tiling& tiling) {
        const Band& along = tiling.bands[0];
        return tiling.strategy == "scan_rows" && along.unroll > 1 &&
               (along.threads <= kWarpSize) == inWarp;
      });
    }
  }
  expectAgreementOfSome(runningShare(72, 200, true), [](const Tiling& tiling) {
    return tiling.strategy == "scan_rows" && tiling.bands[0].unroll > 1 &&
           tiling.bands[1].vector > 1;
  });
}

TEST(OddRows, ArePeeledInATransposedTensorAndBesideASlicedOne) {
  const auto isPeeled = [](const Tiling& tiling) { return tiling.bands[0].peeled; };
  Fusion transposed;
  transposed.output(softmax(denseInput(transposed, Float16, {1001, 5}, {1, 0}), 0), {1, 1001});
  expectAgreementOfSome(transposed, isPeeled);
  Fusion sliced;
  sliced.output(softmax(narrow(denseInput(sliced, Float16, {5, 1500}), 1, 3, 1001), 1));
  expectAgreementOfSome(sliced, isPeeled);
}

TEST(RowsAndColumns, ServeANormAcrossMemory) {
  for (const int64_t pixels : {520, 1521}) {
    Fusion fusion;
    const TensorView x = denseInput(fusion, BFloat16, {pixels % 2 == 0 ? 3 : 1, 21, pixels});
    const TensorView shares = softmax(cast(x, Float32), 1);
    fusion.output(cast(shares, BFloat16));
    fusion.output(sum(shares, {0, 2}));
    expectAgreementOfSome(fusion, [&](const Tiling& tiling) {
      return tiling.strategy == "rows_and_columns" && tiling.bands[0].vector > 1 &&
             tiling.steps() > 1 && tiling.stagesStores == (pixels % 2 == 1);
    });
  }
}

TEST(RowsThatShareATensor, AreLoopedOverTogetherIfTheirWeightsAreHeavy) {
  Fusion fusion;
  const TensorView x = cast(denseInput(fusion, Float16, {7, 9001}), Float32);
  fusion.output(sum(x * denseInput(fusion, Float32, {9001}), {1}));
  expectAgreementOfSome(fusion, [](const Tiling& tiling) {
    return tiling.strategy == "reduce_rows" && tiling.bands[1].vector > 1 && tiling.steps() > 1;
  });
}

TEST(StagedStores, ServeMisalignedAndTransposedResults) {
  for (const int64_t kept : {1001, 1002}) {
    for (const bool loops : {false, true}) {
      expectAgreementOfSome(scaledSoftmax({70, kept}, 0), [&](const Tiling& tiling) {
        return tiling.stagesStores && (tiling.steps() > 1) == loops;
      });
    }
  }
  expectAgreementOfSome(scaledSoftmax({3, 21, 17, 17}, 1), [](const Tiling& tiling) {
    return tiling.stagesStores && tiling.bands.size() == 3;
  });
  Fusion fusion;
  const TensorView x = denseInput(fusion, Float16, {21, 1000});
  const TensorView shifted = x - amax(x, {0}, true);
  fusion.output(shifted, {1, 21});
  fusion.output(sum(shifted, {0}));
  expectAgreementOfSome(fusion, [](const Tiling& tiling) { return tiling.stagesStores; });
}

TEST(StrategiesOnOtherGpus, CompileForEachArchitecture) {
  const std::vector<Example> all = examples();
  const std::vector<int> architectures = {75, 80, 90, 100};
  for (int i = 0; i < count(all); ++i) {
    for (const int architecture : {architectures[i % 2], architectures[2 + i % 2]}) {
      DeviceDescription device{.architecture = architecture,
                               .maxClusterBlocks = architecture >= 90 ? 8 : 1};
      if (architecture == 75) {
        device.threadsPerMultiprocessor = 1024;
        device.sharedBytesPerBlock = device.sharedBytesPerMultiprocessor = 64 * 1024;
      }
      const std::vector<Schedule> schedules = schedulesOf(all[i], device, Sizes::Class);
      ASSERT_EQ(schedules.empty(), all[i].needsClusters && architecture < 90) << all[i].strategy;
      if (!schedules.empty()) {
        EXPECT_EQ(nvrtcErrors(generateKernel(schedules[0], device), architecture), "")
            << all[i].strategy;
      }
    }
  }
}

}  // namespace
}  // namespace braze::test
