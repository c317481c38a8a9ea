#include "csrc/ops/ops.h"

#include <gmock/gmock.h>

#include <cmath>

#include "csrc/base/error.h"
#include "test/csrc/values.h"
#include "test/support/agreement.h"

namespace braze::test {
namespace {

using enum DataType;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::IsNan;
using testing::Pointwise;

TEST(Ops, NumbersAndTensorsWithoutAxesChangeOnlyTheCategory) {
  Fusion fusion;
  const TensorView half = fusion.input(1, Float16);
  const TensorView bytes = fusion.input(1, UInt8);
  EXPECT_EQ((half * 2.5).dtype(), Float16);
  EXPECT_EQ((half * fusion.input(0, Float64)).dtype(), Float16);
  EXPECT_EQ((half * fusion.scalar(Float64)).dtype(), Float16);
  EXPECT_EQ((bytes * 1000).dtype(), UInt8);
  EXPECT_EQ((bytes * fusion.scalar(Float64)).dtype(), Float32);
  EXPECT_EQ((bytes * fusion.scalar(Float64, /*weak=*/false)).dtype(), Float64);
  EXPECT_EQ((bytes / bytes).dtype(), Float32);
  EXPECT_EQ(sum(bytes, {0}).dtype(), Int64);
}

TEST(Ops, AScalarIsNotRoundedToAHalfTypeBeforeItMultiplies) {
  Fusion fusion;
  fusion.output(denseInput(fusion, Float16, {1}) * 131072.0);
  EXPECT_THAT(evaluated(fusion, {{0.25}})[0], ElementsAre(32768));
}

TEST(Ops, WhatHasNoMeaningIsRefused) {
  Fusion fusion;
  const TensorView x = denseInput(fusion, Float32, {2, 3});
  const TensorView flags = denseInput(fusion, Bool, {3});
  EXPECT_THROW(x + denseInput(fusion, Float32, {2}), Error);
  EXPECT_THROW(x & x, Error);
  EXPECT_THROW(flags - flags, Error);
  EXPECT_THROW(sum(x, {2}), Error);
  EXPECT_THROW(sum(x, {1, -1}), Error);
  EXPECT_THROW(amax(narrow(x, 1, 0, 0), {1}), Error);
  EXPECT_THROW(narrow(x, 1, 2, 2), Error);
  EXPECT_THROW(reshape(x, {4}), Error);
  EXPECT_THROW(softmax(flags, 0), Error);
  EXPECT_THROW(x * denseInput(fusion, Float8E4M3, {3}), Error);
}

TEST(Ops, ViewsMoveElements) {
  Fusion fusion;
  const TensorView x = denseInput(fusion, Int32, {2, 3});
  const TensorView row = select(x, 0, 1);
  for (const TensorView view :
       {transpose(x, 0, 1), roll(x, 1, 1), repeat(row, {2}), spread(row, 0, 1, 2, 7, 9),
        replaceSlice(row, 0, 0, 2, narrow(select(x, 0, 0), 0, 1, 2, -1))}) {
    fusion.output(view);
  }
  EXPECT_THAT(evaluated(fusion, {{1, 2, 3, 4, 5, 6}}),
              ElementsAre(Values{1, 4, 2, 5, 3, 6}, Values{3, 1, 2, 6, 4, 5},
                          Values{4, 5, 6, 4, 5, 6}, Values{9, 4, 9, 5, 9, 6, 9}, Values{2, 5, 1}));
}

TEST(Reference, NanWinsEveryExtremeAndTheFirstPositionEveryTie) {
  Fusion fusion;
  const auto [value, index] = maxWithIndex(denseInput(fusion, Float32, {2, 4}), {1});
  fusion.output(value);
  fusion.output(index);
  const auto outputs = evaluated(fusion, {{1, 7, 7, 2, HUGE_VAL, 0, NAN, NAN}});
  EXPECT_THAT(outputs[0], ElementsAre(7, IsNan()));
  EXPECT_THAT(outputs[1], ElementsAre(1, 2));
}

TEST(Reference, ComputesStatisticsAndSoftmax) {
  Fusion fusion;
  const TensorView x = denseInput(fusion, Float64, {3});
  fusion.output(statistics(x, {0}, 1).variance);
  fusion.output(softmax(x * std::log(2.0), 0));
  fusion.output(cumsum(x - 1000, 0));
  const auto outputs = evaluated(fusion, {{1000, 1001, 1002}});
  EXPECT_THAT(outputs[0], ElementsAre(1));
  EXPECT_THAT(outputs[1], Pointwise(DoubleNear(1e-12), {1 / 7.0, 2 / 7.0, 4 / 7.0}));
  EXPECT_THAT(outputs[2], ElementsAre(0, 1, 3));
}

TEST(Reference, RefusesAnIndexThatIsOutOfRange) {
  Fusion fusion;
  const TensorView x = denseInput(fusion, Float32, {2});
  fusion.output(gather(x, 0, denseInput(fusion, Int64, {1})));
  EXPECT_THAT(evaluated(fusion, {{5, 6}, {1}})[0], ElementsAre(6));
  EXPECT_THROW(evaluated(fusion, {{5, 6}, {2}}), Error);
  EXPECT_THROW(evaluated(fusion, {{5, 6}, {-1}}), Error);
}

TEST(Reference, ARandomValueDependsOnItsRowMajorPositionAndNotOnTheShape) {
  const auto draws = [](const Shape& shape, uint64_t seed) {
    Fusion fusion;
    fusion.output(uniform(fusion, shape, Float32));
    return evaluated(fusion, {}, seed)[0];
  };
  EXPECT_EQ(draws({3, 5}, 1), draws({15}, 1));
  EXPECT_NE(draws({15}, 1), draws({15}, 2));
}

}  // namespace
}  // namespace braze::test
