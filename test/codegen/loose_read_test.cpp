#include <gmock/gmock.h>

#include "codegen/generate.h"
#include "csrc/ops/ops.h"
#include "test/support/agreement.h"

namespace braze::test {
namespace {

using enum DataType;
using enum ParallelType;
using testing::HasSubstr;

/// Rows that lie `gap` elements apart, and start wherever their type allows.
TensorView rowsWithGaps(Fusion& fusion, DataType dtype, int64_t rows, int64_t length, int64_t gap) {
  return fusion.input({dtype, {rows, length}, {length + gap, 1}, sizeOf(dtype)});
}

Schedule inVectors(const Fusion& fusion, TensorView tensor, int64_t width) {
  Schedule schedule(fusion);
  schedule.split(tensor, 1, width).parallelize(tensor, 2, Vectorize);
  schedule.split(tensor, 1, 8).parallelize(tensor, 2, ThreadX);
  schedule.split(tensor, 1, 2).parallelize(tensor, 2, Unroll);
  return schedule;
}

void expectUnalignedLoads(const std::vector<Case>& cases) {
  const auto kernels = expectAgreement(cases);
  for (const auto& each : kernels) EXPECT_THAT(each[0].source, HasSubstr("Unaligned<"));
  EXPECT_EQ(nvrtcErrors(kernels[0][0], 75), "");
}

// The emulator reports any load outside a tensor, and the shortest here is under one vector.
TEST(UnalignedVectors, AreCutFromThoseAroundThemAtEveryPhaseAndStayInsideTheTensor) {
  std::vector<Case> cases;
  for (const auto& [dtype, width] :
       {std::pair(BFloat16, 8), {Float16, 4}, {Float16, 16}, {Float32, 4}, {Int8, 16}, {Int8, 4}}) {
    for (const auto& [rows, length] : {std::pair(17, 150), {2, 3}}) {
      Fusion fusion;
      const TensorView result = -rowsWithGaps(fusion, dtype, rows, length, 1);
      fusion.output(result);
      Schedule schedule = inVectors(fusion, result, width);
      cases.push_back(
          scheduled(std::string(nameOf(dtype)), width == 4 ? schedule.specialize() : schedule));
    }
  }
  expectUnalignedLoads(cases);
}

TEST(UnalignedVectors, LeaveWhatLiesBesideARowOutOfSumsAndPads) {
  Fusion summed;
  const TensorView total = sum(rowsWithGaps(summed, Float32, 9, 101, 2), {1});
  summed.output(total);
  Fusion padded;
  const TensorView wider = pad(rowsWithGaps(padded, Float16, 9, 101, 2), 1, 13, 6);
  padded.output(wider);
  expectUnalignedLoads({scheduled("sum", inVectors(summed, total, 4)),
                        scheduled("pad", inVectors(padded, wider, 8))});
}

TEST(UnalignedVectors, AreChosenForASlicedTensorOfAHalfType) {
  Fusion fusion;
  const TensorView x = rowsWithGaps(fusion, BFloat16, 65'536, 384, 385);
  fusion.output(sum(x * x, {0, 1}));
  const Plan plan = choosePlan(fusion, {}, Sizes::Exact);
  EXPECT_THAT(generateKernel(plan.segments[0].schedule, {}).source, HasSubstr("Unaligned<"));
}

}  // namespace
}  // namespace braze::test
