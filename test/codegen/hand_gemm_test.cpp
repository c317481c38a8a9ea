// The worked example of docs/matmul.md.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "csrc/ops/ops.h"
#include "test/support/agreement.h"

namespace braze::test {
namespace {

Schedule blockGemm(int64_t m, int64_t n, int64_t k) {
  using enum ParallelType;
  Fusion fusion;
  const TensorView a = unsqueeze(denseInput(fusion, DataType::Float32, {m, k}), {1});
  const TensorView b = unsqueeze(denseInput(fusion, DataType::Float32, {n, k}), {0});
  const TensorView c = sum(a * b, {2});  // [m, 1, k] times [1, n, k]
  fusion.output(c);

  // A block takes 64 x 64 results, and each of its 16 x 16 threads 4 x 4 of them.
  Schedule schedule(fusion);
  schedule.split(c, 2, 16).split(c, 1, 4).split(c, 1, 16).split(c, 0, 4).split(c, 0, 16);
  schedule.reorder(c, {0, 3, 1, 4, 6, 7, 2, 5});  // [m/64, n/64, 16, 16, k/16, 16, 4, 4]
  schedule.parallelize(c, 0, BlockY).parallelize(c, 1, BlockX);
  schedule.parallelize(c, 2, ThreadY).parallelize(c, 3, ThreadX);
  schedule.parallelize(c, 6, Unroll).parallelize(c, 7, Vectorize);
  // Each 16 terms are summed by themselves, which keeps the error of a long sum small.
  schedule.rFactor(c, {5});

  // For each 16 depths, the block loads 64 rows of each factor.
  for (const auto& [factor, axis] : {std::pair(a, 0), std::pair(b, 1)}) {
    const TensorId tile = schedule.cacheAfter(factor);
    schedule.reorder(tile, {1 - axis, axis, 2}).split(tile, 2, 16).split(tile, 1, 64);
    schedule.reorder(tile, {0, 1, 3, 4, 2}).split(tile, 4, 16);  // [1, rows/64, k/16, 16, 4, 16]
    schedule.parallelize(tile, 3, ThreadX).parallelize(tile, 4, Unroll);
    schedule.parallelize(tile, 5, ThreadY);
    schedule.setMemoryType(tile, MemoryType::Shared).computeAt(tile, 3).circularBuffer(tile, 2);
  }
  return schedule;
}

TEST(HandGemm, SharesTilesOfBothFactors) {
  const auto kernels = expectAgreement(
      {scheduled("even", blockGemm(128, 64, 48)), scheduled("odd", blockGemm(67, 65, 37))});
  for (const std::vector<GeneratedKernel>& plan : kernels) {
    ASSERT_THAT(plan, testing::SizeIs(1));
    EXPECT_EQ(plan[0].sharedBytes, 2 * 2 * 64 * 16 * 4);
  }
}

}  // namespace
}  // namespace braze::test
