#include "csrc/ir/text.h"

#include <gmock/gmock.h>

#include <cmath>

#include "csrc/base/error.h"
#include "csrc/ops/ops.h"
#include "csrc/passes/rounding.h"
#include "test/support/agreement.h"
#include "test/support/random_fusion.h"
#include "test/support/seeds.h"

namespace braze::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(FusionText, RandomFusionsParseBackAsTheyWere) {
  Dice dice(2);
  for (int i = 0; i < casesToDraw(300); ++i) {
    const Fusion fusion = settleArithmetic(randomFusion(dice, 10, /*overwrites=*/true));
    ASSERT_EQ(toString(parseFusion(toString(fusion))), toString(fusion));
  }
}

TEST(FusionText, ConstantsKeepEveryBit) {
  Fusion fusion;
  const TensorView x = denseInput(fusion, DataType::Float64, {2});
  for (const double value : {0.1, -0.0, 5e-324, 1.7976931348623157e308, -HUGE_VAL, std::nan("")}) {
    fusion.output(x * value);
  }
  fusion.output(cast(x, DataType::Int64) + std::numeric_limits<int64_t>::min());
  EXPECT_TRUE(parseFusion(toString(fusion)) == fusion);
}

TEST(FusionText, AnErrorNamesItsLine) {
  const std::string input = "t0 = float32[4] input strides[1] align 16\n";
  for (const char* line : {"t1 = float32[4] frobnicate (t0)", "t1 = float32[4] exp (t7)",
                           "t1 = float32[5] exp (t0)", "output t0 strides[1 1] align 16"}) {
    EXPECT_THAT([&] { std::ignore = parseFusion(input + line); },
                ThrowsMessage<Error>(HasSubstr("line 2")))
        << line;
  }
}

TEST(FusionText, DamagedTextIsRefusedOrParsesToAFusionThatPrints) {
  const std::vector<std::string> splinters = {
      "", " ", "\n", "-", "0", "1", "9", "t", "r", "b", "[", "]", "(", ")", "9223372036854775807"};
  Dice dice(3);
  int refused = 0;
  const int cases = casesToDraw(3000);
  for (int i = 0; i < cases; ++i) {
    std::string text = toString(randomFusion(dice, 4, /*overwrites=*/true));
    text.replace(dice.below(std::ssize(text)), dice.below(3), dice.among(splinters));
    std::string printed;
    try {
      printed = toString(parseFusion(text));
    } catch (const Error&) {
      ++refused;
      continue;
    }
    ASSERT_EQ(toString(parseFusion(printed)), printed) << text;
  }
  EXPECT_GT(refused, cases / 2);
  EXPECT_LT(refused, cases);
}

}  // namespace
}  // namespace braze::test
