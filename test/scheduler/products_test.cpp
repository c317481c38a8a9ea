#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "csrc/analysis/products.h"
#include "csrc/base/containers.h"
#include "csrc/base/error.h"
#include "csrc/ir/number.h"
#include "csrc/ops/ops.h"
#include "csrc/reference/dense.h"
#include "runtime/lowered_plan.h"
#include "scheduler/candidates.h"
#include "scheduler/library_products.h"
#include "scheduler/prepare.h"
#include "scheduler/product_tiling.h"
#include "test/support/agreement.h"

namespace braze::test {
namespace {

using enum DataType;
using testing::Each;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

struct Gemm {
  DataType dtype;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int layout;  ///< a bit for each factor that is transposed

  [[nodiscard]] Fusion fusion() const {
    const auto order = [&](int bit) { return (layout & bit) != 0 ? Axes{1, 0} : Axes{0, 1}; };
    Fusion fusion;
    const TensorView a = denseInput(fusion, dtype, {rows, depth}, order(1));
    fusion.output(matmul(a, denseInput(fusion, dtype, {depth, columns}, order(2))));
    return fusion;
  }
};

/// All that `strategy` proposes for running `fusion` as one kernel, the best first.
std::vector<RankedTiling> tilingsOf(const Fusion& fusion, std::string_view strategy,
                                    const DeviceDescription& device) {
  return filtered(rankTilings(prepareForScheduling(fusion), device, Sizes::Class).tilings,
                  [&](const RankedTiling& ranked) { return ranked.tiling.strategy == strategy; });
}

Schedule scheduleOf(const Fusion& fusion, const RankedTiling& ranked) {
  return applyTiling(std::make_shared<const Fusion>(prepareForScheduling(fusion)), *ranked.work,
                     ranked.tiling);
}

std::vector<Schedule> proposals(const Fusion& fusion, std::string_view strategy) {
  return mapped(tilingsOf(fusion, strategy, deviceDescription()),
                [&](const RankedTiling& ranked) { return scheduleOf(fusion, ranked); });
}

/// Integers take their whole range, so that the sums wrap around.
Job jobFor(const Schedule& schedule) {
  std::mt19937_64 random(1);
  Job job{.fusion = schedule.fusion(), .plan = planFromSchedule(schedule.fusion(), schedule)};
  for (const int input : {0, 1}) {
    const TensorLayout layout = job.fusion.inputLayout(input);
    Bytes& bytes = job.inputs.emplace_back(spannedBytes(layout));
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
    for (size_t at = 0; isFloating(layout.dtype) && at < bytes.size(); at += sizeOf(layout.dtype))
      storeElement(&bytes[at], layout.dtype, std::uniform_real_distribution<double>(-1, 1)(random));
  }
  return job;
}

double unitRoundoff(DataType dtype) {
  if (isHalf(dtype)) return dtype == Float16 ? 0x1p-11 : 0x1p-8;
  return dtype == Float32 ? 0x1p-24 : 0x1p-53;
}

template <class Wide>
std::vector<Wide> elementsOf(const Bytes& bytes, const TensorLayout& layout) {
  return mapped(reference::load(bytes.data(), layout).values, [](const Number& value) {
    return static_cast<Wide>(
        numberAs<std::conditional_t<std::is_integral_v<Wide>, int64_t, double>>(value));
  });
}

/// Integers are exact. A float may be off by two roundings for each term, and that of the result.
template <class Wide>
void expectProduct(const Gemm& gemm, const Job& job, const JobResult& result) {
  const auto a = elementsOf<Wide>(job.inputs[0], job.fusion.inputLayout(0));
  const auto b = elementsOf<Wide>(job.inputs[1], job.fusion.inputLayout(1));
  const auto c = elementsOf<Wide>(result.outputs[0], job.fusion.outputLayout(0));
  for (int64_t i = 0; i < gemm.rows * gemm.columns; ++i) {
    Wide sum = 0;
    double size = 0;
    for (int64_t k = 0; k < gemm.depth; ++k) {
      const Wide term =
          a[i / gemm.columns * gemm.depth + k] * b[k * gemm.columns + i % gemm.columns];
      sum += term;
      size += std::abs(static_cast<double>(term));
    }
    if constexpr (std::is_integral_v<Wide>) {
      ASSERT_EQ((c[i] - sum) << (64 - 8 * sizeOf(gemm.dtype)), 0) << "element " << i;
    } else {
      const double ofTerms =
          2.0 * static_cast<double>(gemm.depth) * unitRoundoff(computeType(gemm.dtype)) * size;
      ASSERT_NEAR(c[i], sum, ofTerms + unitRoundoff(gemm.dtype) * std::abs(sum)) << "element " << i;
    }
  }
}

/// Each takes another of the strategy's proposals.
void expectProducts(const std::vector<Gemm>& gemms, std::string_view strategy,
                    std::string_view instruction) {
  std::vector<Job> jobs;
  for (const Gemm& gemm : gemms) {
    const std::vector<Schedule> schedules = proposals(gemm.fusion(), strategy);
    ASSERT_FALSE(schedules.empty());
    jobs.push_back(jobFor(schedules[(jobs.size() + jobs.size() / 4) % schedules.size()]));
  }
  const std::vector<JobResult> results = runAll(jobs);
  for (int i = 0; i < count(gemms); ++i) {
    SCOPED_TRACE(testing::Message()
                 << nameOf(gemms[i].dtype) << " in layout " << gemms[i].layout << "\n"
                 << toString(jobs[i].plan->segments[0].schedule));
    ASSERT_EQ(results[i].error, "");
    EXPECT_THAT(results[i].kernels.at(0).source, HasSubstr(std::string(instruction)));
    (isFloating(gemms[i].dtype) ? expectProduct<double>
                                : expectProduct<uint64_t>)(gemms[i], jobs[i], results[i]);
  }
  EXPECT_EQ(nvrtcErrors(results.back().kernels.at(0), deviceDescription().architecture), "");
}

TEST(BlockGemm, TakesEachDtypeAndLayout) {
  std::vector<Gemm> gemms;
  for (const DataType dtype : {Int8, Int16, Int32, Int64, Float16, BFloat16, Float32, Float64}) {
    for (int layout = 0; layout < 4; ++layout)
      append(gemms, std::vector<Gemm>{{dtype, 67, 21, 35, layout}, {dtype, 32, 80, 48, layout}});
  }
  expectProducts(gemms, "block_gemm", "loadShared");
}

class TensorCoresTest : public testing::TestWithParam<TensorCores> {
 protected:
  void SetUp() override {
    if (!hasTensorCores(deviceDescription(), GetParam()))
      GTEST_SKIP() << "the device does not have these tensor cores";
  }
  static std::string strategy() { return GetParam() == TensorCores::Warp ? "mma" : "wgmma"; }
};

TEST_P(TensorCoresTest, TakeEachDtypeAndLayout) {
  std::vector<Gemm> gemms;
  for (const DataType dtype : {Float16, BFloat16}) {
    for (int layout = 0; layout < 4; ++layout) gemms.push_back({dtype, 136, 96, 264, layout});
    gemms.push_back({dtype, 67, 131, 72, 2});
  }
  expectProducts(gemms, strategy(), strategy() + ".");
}

TEST_P(TensorCoresTest, FuseAnyEpilogueInEachShapeOfTile) {
  Fusion fusion;
  const TensorView x = denseInput(fusion, BFloat16, {3, 50, 24});
  const TensorView weight = denseInput(fusion, BFloat16, {160, 24});
  const TensorView y = linear(x, weight, denseInput(fusion, BFloat16, {160}));
  fusion.output(silu(y) * denseInput(fusion, BFloat16, {3, 50, 160}));
  std::vector<Case> cases;
  for (const Schedule& schedule : proposals(fusion, strategy()))
    cases.push_back(scheduled("epilogue", schedule));
  ASSERT_GT(cases.size(), 2);
  expectAgreement(cases);
}

TEST_P(TensorCoresTest, CopyAheadIntoTheNextTile) {
  DeviceDescription tiny = deviceDescription();
  tiny.multiprocessors = 1;
  std::vector<Case> cases;
  for (const int64_t depth : {16, 72}) {
    const Fusion fusion = Gemm{Float16, 300, 32, depth, 2}.fusion();
    const auto isPersistent = [](const RankedTiling& ranked) {
      return ranked.tiling.product->blocks > 0;
    };
    const auto tilings = filtered(tilingsOf(fusion, strategy(), tiny), isPersistent);
    cases.push_back(scheduled("persistent", scheduleOf(fusion, tilings.at(0))));
  }
  expectAgreement(cases);
}

TEST_P(TensorCoresTest, CopyAShallowFactorOnceForAllTilesOfABlock) {
  DeviceDescription tiny = deviceDescription();
  tiny.multiprocessors = 2;
  std::vector<Case> cases;
  for (const Gemm& gemm : {Gemm{Float16, 700, 160, 72, 2}, Gemm{BFloat16, 1104, 64, 16, 1}}) {
    const Fusion fusion = gemm.fusion();
    const auto holding = filtered(
        rankTilings(prepareForScheduling(fusion), tiny, Sizes::Exact).tilings,
        [](const RankedTiling& ranked) {
          return ranked.tiling.strategy == strategy() && ranked.tiling.product->holdsColumns;
        });
    const Schedule general = scheduleOf(fusion, holding.at(0));
    const Schedule exact = Schedule(general).specialize();
    EXPECT_LT(generateKernel(exact, {}).sharedBytes, generateKernel(general, {}).sharedBytes);
    cases.push_back(scheduled("held", exact));
  }
  expectAgreement(cases);
}

INSTANTIATE_TEST_SUITE_P(Each, TensorCoresTest,
                         testing::Values(TensorCores::Warp, TensorCores::Warpgroup));

TEST(Products, BroadcastTheirBatches) {
  Fusion fusion;
  const TensorView a = denseInput(fusion, Float16, {2, 1, 19, 24});
  fusion.output(relu(matmul(a, denseInput(fusion, Float16, {3, 24, 16}))));
  std::vector<Case> cases = {{"chosen", fusion},
                             scheduled("block", proposals(fusion, "block_gemm").at(0))};
  if (hasTensorCores(deviceDescription(), TensorCores::Warp))
    cases.push_back(scheduled("mma", proposals(fusion, "mma").at(0)));
  expectAgreement(cases);
}

TEST(Products, RefuseTensorCoresWhereTheLoopsDoNotFit) {
  const Fusion fusion = prepareForScheduling(Gemm{Float16, 64, 64, 64, 2}.fusion());
  TensorId sum = 0;
  while (!matchProduct(fusion, sum)) ++sum;
  Schedule schedule(fusion);
  schedule.parallelize(fusion.outputs()[0].value, 1, ParallelType::ThreadX);
  schedule.useTensorCores(sum, 2, TensorCores::Warp);
  EXPECT_THROW(std::ignore = generateKernel(schedule, {}), ScheduleError);
}

Fusion gatedLinearOfNorm(int64_t rows, int64_t columns, int64_t depth) {
  Fusion fusion;
  const TensorView x = denseInput(fusion, BFloat16, {rows, depth});
  const TensorView h = rmsNorm(x, {1}, denseInput(fusion, BFloat16, {depth}), 1e-6).result;
  const TensorView gate = linear(h, denseInput(fusion, BFloat16, {columns, depth}));
  fusion.output(silu(gate) * linear(h, denseInput(fusion, BFloat16, {columns, depth})));
  return fusion;
}

TEST(MatrixVector, TakesANormAndSeveralProductsInOneKernel) {
  const Plan plan = choosePlan(gatedLinearOfNorm(1, 5632, 2048), {});
  ASSERT_THAT(plan.segments, SizeIs(1));
  EXPECT_EQ(plan.segments[0].schedule.strategy(), "matrix_vector");

  std::vector<Case> cases;
  for (const int64_t rows : {1, 3}) {
    const std::vector<Schedule> schedules =
        proposals(gatedLinearOfNorm(rows, 259, 264), "matrix_vector");
    ASSERT_FALSE(schedules.empty());
    append(cases,
           std::vector{scheduled("first", schedules[0]), scheduled("last", schedules.back())});
  }
  EXPECT_THAT(expectAgreement(cases), Each(SizeIs(1)));
}

std::vector<TensorId> leftToLibrary(const Fusion& fusion) {
  std::vector<TensorId> sums;
  for (TensorId id = 0; id < fusion.size(); ++id) {
    if (matchProduct(fusion, id)) sums.push_back(id);
  }
  return productsForLibrary(fusion, sums, {});
}

TEST(LibraryProducts, AreThoseWithNothingToGain) {
  const auto layer = [](DataType dtype, int64_t depth, TensorView (*epilogue)(TensorView)) {
    Fusion fusion;
    const TensorView x = denseInput(fusion, dtype, {8192, depth});
    fusion.output(epilogue(linear(x, denseInput(fusion, dtype, {4096, depth}))));
    return leftToLibrary(fusion);
  };
  EXPECT_THAT(layer(BFloat16, 1024, gelu), IsEmpty());
  EXPECT_THAT(leftToLibrary(gatedLinearOfNorm(1, 5632, 2048)), IsEmpty());
  EXPECT_THAT(layer(BFloat16, 1024, [](TensorView y) { return y; }), SizeIs(1));
  EXPECT_THAT(layer(BFloat16, 1024, [](TensorView y) { return softmax(gelu(y), 1); }), SizeIs(1));
  EXPECT_THAT(layer(BFloat16, 16384, gelu), SizeIs(1));
  EXPECT_THAT(layer(Float32, 1024, gelu), SizeIs(1));
  EXPECT_THAT(leftToLibrary(gatedLinearOfNorm(512, 5632, 2048)), SizeIs(2));
}

}  // namespace
}  // namespace braze::test
