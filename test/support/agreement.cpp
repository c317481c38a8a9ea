#include "test/support/agreement.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "csrc/analysis/memory_order.h"
#include "csrc/base/containers.h"
#include "csrc/ir/number.h"
#include "csrc/ir/text.h"
#include "csrc/passes/rounding.h"
#include "csrc/reference/evaluate.h"
#include "runtime/lowered_plan.h"

namespace braze::test {
namespace {

Number randomNumber(DataType dtype, std::mt19937& random) {
  if (isFloating(dtype)) return std::uniform_real_distribution<double>(-1, 1)(random);
  return static_cast<int64_t>(random() % 3);
}

Job jobFor(const Case& test) {
  std::mt19937 random(test.fusion.size());
  Job job{.fusion = test.fusion, .plan = test.plan, .random = {.seed = 7, .offset = 8}};
  for (int i = 0; i < count(test.fusion.inputs()); ++i) {
    const TensorLayout layout = test.fusion.inputLayout(i);
    Bytes& bytes = job.inputs.emplace_back(spannedBytes(layout));
    for (size_t at = 0; at < bytes.size(); at += sizeOf(layout.dtype))
      storeElement(&bytes[at], layout.dtype, randomNumber(layout.dtype, random));
  }
  for (const TensorId scalar : test.fusion.scalars())
    job.scalars.push_back(randomNumber(test.fusion[scalar].dtype, random));
  return job;
}

/// Relative to the largest expected value: one rounding of a half type, or the sums of a wide one.
double toleranceOf(DataType dtype) {
  switch (dtype) {
    case DataType::BFloat16: return 0x1p-7;
    case DataType::Float16: return 0x1p-10;
    case DataType::Float32: return 2e-5;
    case DataType::Float64: return 1e-13;
    default: return 0;
  }
}

testing::AssertionResult areClose(const reference::Dense& actual, const reference::Dense& expected,
                                  DataType dtype) {
  double scale = 1;
  for (const Number& value : expected.values) {
    if (std::isfinite(numberAs<double>(value)))
      scale = std::max(scale, std::abs(numberAs<double>(value)));
  }
  for (size_t i = 0; i < expected.values.size(); ++i) {
    const auto got = numberAs<double>(actual.values[i]);
    const auto wanted = numberAs<double>(expected.values[i]);
    const bool isClose =
        isFloating(dtype) && std::abs(got - wanted) <=
                                 toleranceOf(dtype) * std::min(scale, std::abs(wanted) + scale / 8);
    if (isClose || actual.values[i] == expected.values[i] ||
        (std::isnan(got) && std::isnan(wanted)))
      continue;
    return testing::AssertionFailure() << "element " << i << " is " << got << ", not " << wanted;
  }
  return testing::AssertionSuccess();
}

std::string describe(const Case& test) {
  std::string text = test.name + "\n" + toString(test.fusion);
  for (const Segment& segment : test.plan.value_or(Plan{}).segments)
    text += toString(segment.schedule);
  return text;
}

void expectReferenceValues(const Case& test, const Job& job, const JobResult& result) {
  const Fusion& fusion = test.fusion;
  ASSERT_EQ(result.error, "") << describe(test);
  const auto inputs = mapped(positions(job.inputs), [&](int i) {
    return reference::load(job.inputs[i].data(), fusion.inputLayout(i));
  });
  const auto expected = reference::evaluate(settleRounding(fusion), inputs, job.scalars,
                                            job.random.seed, job.random.offset);
  for (int i = 0; i < count(expected); ++i) {
    const TensorLayout layout = fusion.outputLayout(i);
    ASSERT_TRUE(expected[i].values.empty() || !result.kernels.empty()) << describe(test);
    ASSERT_TRUE(
        areClose(reference::load(result.outputs[i].data(), layout), expected[i], layout.dtype))
        << "output " << i << " of " << describe(test);
  }
}

}  // namespace

Case scheduled(std::string name, const Schedule& schedule) {
  return {std::move(name), schedule.fusion(), planFromSchedule(schedule.fusion(), schedule)};
}

std::vector<std::vector<GeneratedKernel>> expectAgreement(const std::vector<Case>& cases) {
  const std::vector<Job> jobs = mapped(cases, jobFor);
  const std::vector<JobResult> results = runAll(jobs);
  for (int i = 0; i < count(cases); ++i) expectReferenceValues(cases[i], jobs[i], results[i]);
  return mapped(results, [](const JobResult& result) { return result.kernels; });
}

TensorView denseInput(Fusion& fusion, DataType dtype, const std::vector<int64_t>& sizes,
                      std::vector<int> order) {
  if (order.empty()) order = positions(sizes);
  return fusion.input({dtype, sizes, denseStrides(sizes, order)});
}

}  // namespace braze::test
