#include "scheduler/plan.h"

#include <gmock/gmock.h>

#include <functional>
#include <set>

#include "codegen/generate.h"
#include "csrc/base/containers.h"
#include "csrc/ops/ops.h"
#include "runtime/first_shapes.h"
#include "runtime/lowered_plan.h"
#include "scheduler/block_order.h"
#include "scheduler/prepare.h"
#include "scheduler/scratch.h"
#include "test/support/agreement.h"
#include "test/support/patterns.h"

namespace braze::test {
namespace {

using enum DataType;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

size_t kernelsOf(const Fusion& fusion) { return choosePlan(fusion, {}).segments.size(); }

size_t sourcesOver(int64_t most, const std::function<Fusion(int64_t)>& fusionFor) {
  std::set<std::string> sources;
  for (int64_t size = 1; size <= most; size += 1 + size / 24) {
    for (const Segment& segment : choosePlan(fusionFor(size), {}).segments)
      sources.insert(generateKernel(segment.schedule, {}).source);
  }
  return sources.size();
}

TEST(Plans, WhatCanBeReadOnceIsOneKernel) {
  EXPECT_EQ(kernelsOf(addLayerNorm(16384, 1024)), 1);
  EXPECT_EQ(kernelsOf(normRope({4, 2048, 32, 128})), 1);
  EXPECT_EQ(kernelsOf(scaledSoftmax({1024, 128256}, 1)), 1);
  EXPECT_EQ(kernelsOf(rowAndColumnSums(8192, 4096)), 1);
  EXPECT_EQ(kernelsOf(layerNormBackward(16384, 1024)), 1);
  EXPECT_EQ(kernelsOf(sumsBySample({8, 4096, 1152})), 1);
  EXPECT_EQ(kernelsOf(runningShare(16384, 1024, false)), 1);
  EXPECT_EQ(kernelsOf(nearestCentre(1'000'000)), 1);
  EXPECT_EQ(choosePlan(dot({32, 500'000}, {0}, Float32), {}, Sizes::Exact).segments.size(), 1);
}

Fusion totalVariation(const Dims& sizes) {
  Fusion fusion;
  const TensorView x = denseInput(fusion, Float32, sizes);
  const auto along = [&](int axis) {
    const Expr steps = x.size(axis) - 1;
    return mean(abs(narrow(x, axis, 1, steps) - narrow(x, axis, 0, steps)), {0, 1, 2});
  };
  fusion.output(along(1) + along(2));
  return fusion;
}

TEST(Plans, SumsOverShiftedSlicesReadTheirTensorOnce) {
  const Plan plan = choosePlan(totalVariation({8192, 32, 32}), {}, Sizes::Exact);
  const auto readsInput = [](const Segment& segment) {
    return contains(segment.inputs, BufferRef{BufferRef::Kind::Input, 0});
  };
  EXPECT_EQ(filtered(plan.segments, readsInput).size(), 1);

  const Fusion small = totalVariation({5, 6, 12});
  const Fusion padded = preparedForms(small, {LongReductions::Whole}).at(1);
  expectAgreement({{"padded", small, choosePlan(padded, deviceDescription())}});
}

TEST(Plans, AGreedyMergeDoesNotKeepRowAndColumnMeansApart) {
  Fusion fusion;
  const TensorView p = denseInput(fusion, Float16, {331'957, 762});
  const TensorView g = denseInput(fusion, Float16, {331'957, 762});
  const TensorView square = cast(g, Float32) * cast(g, Float32) + 1e-30;
  const TensorView row = mean(square, {1}, true);
  const TensorView column = mean(square, {0}, true);
  const TensorView scale = rsqrt(row * column / mean(row, {0, 1}));
  fusion.output(p - cast(g * 0.01 * scale, Float16));
  const Plan plan = choosePlan(fusion, {}, Sizes::Exact);
  EXPECT_EQ(plan.segments.front().schedule.strategy(), "rows_and_columns");
}

TEST(Plans, TheLastSumOfALossTakesFinishedTerms) {
  Fusion fusion;
  const TensorView rows = logSumExp(denseInput(fusion, Float32, {4096, 8192}), {1});
  fusion.output(sum(rows * rows, {0}));
  const Plan plan = choosePlan(fusion, {}, Sizes::Exact);
  ASSERT_EQ(plan.segments.size(), 2);
  EXPECT_THAT(generateKernel(plan.segments[1].schedule, {}).source, Not(HasSubstr("log(")));
}

TEST(Plans, ASecondPassOverALargeTensorRunsTheOtherWay) {
  const Plan plan = alternateBlockOrder(plainPlan(scaleByLargest(16384, 4096), {}));
  EXPECT_TRUE(plan.segments.front().schedule.reversesBlocks());
  EXPECT_FALSE(plan.segments.back().schedule.reversesBlocks());
}

/// What the kernel of a segment does before it waits for the kernel in front.
std::string startOf(const Plan& plan, int segment) {
  const std::string source = generateKernels(plan, {})[segment].source;
  const size_t start = source.find("__global__");
  return source.substr(start, source.find("awaitPreviousKernel();", start) - start);
}

TEST(Plans, ASmallLaterKernelLoadsTheArgumentsWhileTheOneBeforeItRuns) {
  Plan plan = plainPlan(scaleByLargest(32, 512), {});
  plan.segments.back().schedule.specialize();
  const int last = count(plan.segments) - 1;
  EXPECT_THAT(startOf(plan, 0), Not(HasSubstr("load<")));
  EXPECT_THAT(startOf(plan, last), ContainsRegex("load<[48]>"));
  EXPECT_THAT(startOf(plan, last), Not(HasSubstr("load<1>"))) << "the scale is not there yet";

  plan.segments[last - 1].outputs[0] = {BufferRef::Kind::Input, 0};
  EXPECT_THAT(startOf(plan, last), Not(HasSubstr("load<")));
}

TEST(Plans, EveryProposalAppliesWhereAReshapeSplitsAnOutput) {
  Fusion fusion;
  const TensorView x = denseInput(fusion, Float32, {5 * 1475}) * 2.0;
  fusion.output(x);
  fusion.output(sum(reshape(x, {5, 1475}), {1}));
  const Plan plan = choosePlan(fusion, deviceDescription(), Sizes::Exact);
  ASSERT_EQ(plan.segments.size(), 1);
  EXPECT_NO_THROW((void)candidateSchedules(plan.segments[0].schedule.fusion(), {}));
  expectAgreement({{"split output", fusion, plan}});
}

TEST(Plans, TheGradientOfAGatedUnitComputesEachPieceOnce) {
  Fusion fusion;
  const TensorView x = cast(denseInput(fusion, BFloat16, {70, 96}), Float32);
  const TensorView gate = sigmoid(narrow(x, 1, 0, 48));
  const TensorView joined = cat({gate * narrow(x, 1, 48, 48), gate}, 1);
  fusion.output(cast(joined, BFloat16));
  fusion.output(cast(sum(joined, {0}), BFloat16));
  const auto kernels = expectAgreement({{"gated", fusion}})[0];
  ASSERT_EQ(kernels.size(), 1);
  EXPECT_THAT(kernels[0].source, Not(HasSubstr("piece_")));
}

TEST(Plans, StepsAfterAConcatenationMoveIntoItsPieces) {
  Fusion fusion;
  const TensorView x = denseInput(fusion, Float16, {70, 96});
  fusion.output(exp(cat({narrow(x, 1, 48, 48), -narrow(x, 1, 0, 48)}, 1) * 0.5) + 1.0);
  const auto kernels = expectAgreement({{"scaled pieces", fusion}})[0];
  ASSERT_EQ(kernels.size(), 1);
  EXPECT_THAT(kernels[0].source, Not(HasSubstr("piece_")));
}

TEST(Plans, ATensorAndItsTransposeAreOneKernel) {
  Fusion fusion;
  const TensorView x = denseInput(fusion, Float32, {68, 68});
  fusion.output(x + transpose(x, 0, 1));
  EXPECT_EQ(expectAgreement({{"x + x.t()", fusion}})[0].size(), 1);
}

TEST(Plans, ASizeClassSharesItsKernel) {
  EXPECT_LE(sourcesOver(100'000, [](int64_t rows) { return addLayerNorm(rows, 1024); }), 4);
  EXPECT_LE(sourcesOver(2048, [](int64_t length) { return maskedSoftmax(2, 12, length); }), 22);
}

TEST(Plans, OnlyTheFirstLargeShapesGetKernelsOfTheirOwn) {
  EXPECT_FALSE(claimExactKernels(pairwiseDistance(100, 100)));
  EXPECT_TRUE(claimExactKernels(pairwiseDistance(2000, 2000)));
  EXPECT_TRUE(claimExactKernels(pairwiseDistance(2001, 2000)));
  EXPECT_FALSE(claimExactKernels(pairwiseDistance(2002, 2000)));
  EXPECT_TRUE(claimExactKernels(pairwiseDistance(2000, 2000)));
}

TEST(Plans, LargeGraphsAreCutIntoKernelsThatAgreeWithTheReference) {
  Fusion chain;
  TensorView x = denseInput(chain, Float32, {50});
  for (int i = 0; i < 500; ++i) x = 0.25 - x * 0.5 + abs(x) * 0.25;
  chain.output(x);

  Fusion stencil;
  x = denseInput(stencil, Float32, {300});
  for (int i = 0; i < 12; ++i) x = (roll(x, 0, 1 + i) + flip(x, 0)) * 0.5;
  stencil.output(x);

  Fusion wide;
  std::vector<TensorView> pieces(150);
  for (size_t i = 0; i < pieces.size(); ++i)
    pieces[i] = -denseInput(wide, Float32, {3, 1 + static_cast<int64_t>(i % 4)});
  wide.output(sum(cat(pieces, 1), {1}));

  for (const auto& kernels :
       expectAgreement({{"chain", chain}, {"stencil", stencil}, {"wide", wide}})) {
    EXPECT_GT(kernels.size(), 1);
    EXPECT_LE(kernels.size(), 12);
  }
}

TEST(Plans, EmptyTensorsLeaveIdentitiesOrNothing) {
  Fusion fusion;
  const TensorView empty = fusion.input({Float32, {4, 0}, {1, 1}});
  fusion.output(prod(empty, {1}));
  fusion.output(pad(empty, 1, 1, 2, 7.0));
  fusion.output(cat({empty, denseInput(fusion, Float32, {4, 3})}, 1));
  fusion.output(exp(empty));
  expectAgreement({{"empty", fusion}});
  EXPECT_EQ(kernelsOf(biasGelu(0, 8)), 0);
}

TEST(Plans, InputsCanBeSwapped) {
  Fusion fusion;
  const TensorView a = denseInput(fusion, Float32, {9, 9});
  const TensorView b = denseInput(fusion, Float32, {9, 9});
  fusion.write(a, transpose(b, 0, 1));
  fusion.write(b, a);
  expectAgreement({{"chosen", fusion}, {"plain", fusion, plainPlan(fusion, deviceDescription())}});
}

TEST(Plans, OneElementIsNotOverwrittenBesideThreadsThatReadIt) {
  Fusion scanned;
  TensorView state = denseInput(scanned, Float32, {1, 1});
  const TensorView shifted = denseInput(scanned, Float32, {16, 1}) + state;
  scanned.output(shifted);
  scanned.output(cumsum(narrow(shifted, 0, 14, 1), 1));
  scanned.write(state, narrow(shifted, 0, 14, 1));

  Fusion summed;
  state = denseInput(summed, Float32, {1});
  const TensorView pair = denseInput(summed, Float32, {2});
  summed.output(-pair);
  summed.write(state, sum(pair + state, {0}, true));
  expectAgreement({{"beside a scan", scanned}, {"through a short sum", summed}});
}

TEST(Scratch, IsReusedOnceItsLastReaderHasRun) {
  EXPECT_EQ(layOutScratch({{0, 1, 1000}, {1, 2, 300}, {2, 3, 500}, {2, 3, 600}}),
            (std::vector<int64_t>{0, 1280, 768, 0, 1580}));
}

}  // namespace
}  // namespace braze::test
