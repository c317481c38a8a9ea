#include "csrc/passes/rounding.h"

#include <gmock/gmock.h>

#include "csrc/ir/match.h"
#include "csrc/ir/text.h"
#include "csrc/ops/ops.h"
#include "test/csrc/values.h"
#include "test/support/agreement.h"
#include "test/support/random_fusion.h"
#include "test/support/seeds.h"

namespace braze::test {
namespace {

using enum DataType;

/// The last output, where `sum` is 256 + 1, which bfloat16 rounds to 256.
double afterSum(const std::function<TensorView(TensorView sum)>& use) {
  Fusion fusion;
  fusion.output(use(denseInput(fusion, BFloat16, {1}) + 1.0));
  return evaluated(fusion, {{256}}).back()[0];
}

TEST(Rounding, IsDroppedOnTheWayToAHalfOutput) {
  EXPECT_EQ(afterSum([](TensorView sum) { return sum - 256.0; }), 1);
  EXPECT_EQ(afterSum([](TensorView sum) { return flip(cat({sum, sum}, 0), 0) - 256.0; }), 1);
}

TEST(Rounding, IsKeptForAWiderOutput) {
  EXPECT_EQ(afterSum([](TensorView sum) { return cast(sum, Float32) - 256.0; }), 0);
}

TEST(Rounding, IsKeptForAValueThatIsAlsoStored) {
  const auto use = [](TensorView sum) {
    sum.fusion().output(unsqueeze(sum, {0}));
    return sum - 256.0;
  };
  EXPECT_EQ(afterSum(use), 0);
}

TEST(Rounding, IsKeptForAllThatFeedsADiscontinuity) {
  EXPECT_EQ(afterSum([](TensorView sum) { return sum - 256.0 > 0.0; }), 0);
  EXPECT_EQ(afterSum([](TensorView sum) { return apply(ElementOp::Floor, {sum - 256.0}); }), 0);
  EXPECT_EQ(afterSum([](TensorView sum) { return cast(sum - 256.0, Int32); }), 0);
  EXPECT_EQ(afterSum([](TensorView sum) {
              return maxWithIndex(pad(sum - 256.0, 0, 1, 0, 0.5), {0}).index;
            }),
            0);
}

TEST(Rounding, IsKeptForACastThatTheUserWrote) {
  Fusion fusion;
  fusion.output(cast(denseInput(fusion, Float32, {1}), BFloat16) - 256.0);
  EXPECT_EQ(evaluated(fusion, {{257}})[0][0], 0);
}

TEST(Rounding, CheaperFormulasServeOnlyHalfResults) {
  const auto approximations = [](DataType dtype) {
    Fusion fusion;
    fusion.output(exp(denseInput(fusion, dtype, {4})));
    return countLive(settleRounding(fusion), [](const Node& node) {
      return node.op == Op(op::Elementwise{ElementOp::Exp, /*approximate=*/true});
    });
  };
  EXPECT_EQ(approximations(Float16), 1);
  EXPECT_EQ(approximations(Float32), 0);
}

TEST(Rounding, AProductIsContractedUnlessItFeedsAComparison) {
  for (const bool compares : {false, true}) {
    Fusion fusion;
    const TensorView x = denseInput(fusion, Float32, {4});
    const TensorView y = x * x + x;
    fusion.output(compares ? y > 0.0 : y);
    const auto isFma = [](const Node& node) { return applies(node, ElementOp::Fma); };
    EXPECT_EQ(countLive(settleRounding(fusion), isFma), compares ? 0 : 1);
  }
}

TEST(Rounding, IsKeptForAValueThatIsWrittenOrChosenForAnOutput) {
  EXPECT_EQ(afterSum([](TensorView sum) { return replacing(sum, sum) - 256.0; }), 0);
  const auto chooses = [](TensorView sum) {
    const TensorView x(sum.fusion(), 0);
    sum.fusion().output(where(x > 0.0, sum, x));
    return sum - 256.0;
  };
  EXPECT_EQ(afterSum(chooses), 0);
}

TEST(Rounding, IsKeptAtTheEdgeOfADomainUnlessTheSignIsKnown) {
  EXPECT_EQ(afterSum([](TensorView sum) { return sqrt(sum - 256.0); }), 0);
  EXPECT_EQ(afterSum([](TensorView sum) { return sqrt(abs(sum - 256.0)); }), 1);
}

TEST(Rounding, APinnedValueIsSettledAlikeWhateverUsesIt) {
  using Use = std::function<TensorView(TensorView)>;
  const auto settledUpToPin = [](const Use& use) {
    Fusion fusion;
    const TensorView x = denseInput(fusion, BFloat16, {4});
    const TensorView pinned = pin(tanh(x * x + x));
    fusion.output(use(pinned));
    const std::string text = toString(settleArithmetic(fusion));
    return text.substr(0, text.find("pin"));
  };
  const std::string stored = settledUpToPin([](TensorView y) { return y; });
  EXPECT_THAT(stored, testing::HasSubstr("approximate"));
  EXPECT_EQ(settledUpToPin([](TensorView y) { return y > 0.0; }), stored);
  EXPECT_EQ(settledUpToPin([](TensorView y) { return widen(y) * 3.0; }), stored);
}

TEST(Rounding, ADiscontinuityBeyondAPinKeepsWhatFeedsAStoredValue) {
  const auto use = [](TensorView sum) {
    const TensorView saved = sum - 256.0;
    sum.fusion().output(saved);
    return pin(saved * 2.0) > 0.0;
  };
  EXPECT_EQ(afterSum(use), 0);
}

TEST(Rounding, SettlingAgainChangesNothing) {
  Dice dice(1);
  for (int i = 0; i < casesToDraw(300); ++i) {
    const Fusion settled = settleArithmetic(randomFusion(dice, 10, /*overwrites=*/true));
    ASSERT_EQ(toString(settleArithmetic(settled)), toString(settled));
  }
}

}  // namespace
}  // namespace braze::test
