#include <gmock/gmock.h>

#include <functional>
#include <map>

#include "codegen/generate.h"
#include "csrc/ops/ops.h"
#include "test/support/agreement.h"

namespace braze::test {
namespace {

using enum ParallelType;
using testing::HasSubstr;
using testing::Not;
using View = std::function<TensorView(TensorView)>;

TensorView everyOther(TensorView x, int start) {
  return narrow(x, 1, start, (x.size(1).value() + 1 - start) / 2, 2);
}

TensorView flattened(TensorView x) { return reshape(x, {x.size(0), x.size(1) * x.size(2)}); }

const std::map<std::string, View> kViews = {
    {"every other", [](TensorView x) { return everyOther(x, 1); }},
    {"reversed", [](TensorView x) { return flip(x, 1); }},
    {"shifted", [](TensorView x) { return pad(narrow(x, 1, 0, x.size(1) - 3), 1, 3, 0); }},
    {"each twice",
     [](TensorView x) {
       return flattened(stack({x, x}, 2));
     }},
    {"pairs swapped",
     [](TensorView x) {
       const TensorView even = narrow(x, 1, 0, x.size(1).value() / 2, 2);
       return flattened(stack({everyOther(x, 1), even}, 2));
     }},
    {"spread", [](TensorView x) { return spread(x, 1, 1, 2, x.size(1) * 2); }}};

Case caseOf(const std::string& name, DataType dtype, const std::vector<int64_t>& sizes,
            bool exact) {
  Fusion fusion;
  const TensorView result = -kViews.at(name)(denseInput(fusion, dtype, sizes));
  fusion.output(result);
  Schedule schedule(fusion);
  schedule.split(result, 1, 8).parallelize(result, 2, Vectorize);
  schedule.split(result, 1, 32).parallelize(result, 2, ThreadX);
  schedule.parallelize(result, 1, BlockX).parallelize(result, 0, BlockY);
  return scheduled(name, exact ? schedule.specialize() : schedule);
}

TEST(Windows, ServeWhatIsNearlyAVectorWithWideLoads) {
  std::vector<Case> cases;
  for (const auto& [name, view] : kViews) {
    for (const DataType dtype : {DataType::BFloat16, DataType::Float32, DataType::Int8}) {
      for (const bool exact : {false, true}) cases.push_back(caseOf(name, dtype, {3, 336}, exact));
    }
  }
  const auto kernels = expectAgreement(cases);
  for (size_t i = 0; i < cases.size(); ++i)
    EXPECT_THAT(kernels[i][0].source, Not(HasSubstr("load<1>"))) << cases[i].name;
}

TEST(Windows, AreSharedByTheFieldsOfARecord) {
  Fusion fusion;
  const TensorView boxes = denseInput(fusion, DataType::Float32, {1001, 4});
  const auto field = [&](int which) { return squeeze(narrow(boxes, 1, which, 1), {1}); };
  const TensorView area = (field(2) - field(0)) * (field(3) - field(1));
  fusion.output(area);
  Schedule schedule(fusion);
  schedule.split(area, 0, 4).parallelize(area, 1, Vectorize);
  schedule.split(area, 0, 32).parallelize(area, 1, ThreadX).parallelize(area, 0, BlockX);
  const std::string source =
      expectAgreement({scheduled("area", schedule.specialize())})[0][0].source;
  EXPECT_THAT(source, Not(HasSubstr("load<1>")));
  EXPECT_EQ(source.find("load<4>"), source.rfind("load<4>"));
}

// The emulator reports any load past the end of a tensor.
TEST(Windows, StayInsideATensorThatEndsWithinOne) {
  std::vector<Case> cases;
  for (const auto& [name, view] : kViews) {
    for (const int64_t length : {13, 300, 301})
      cases.push_back(caseOf(name, DataType::Float16, {1, length}, length == 301));
  }
  expectAgreement(cases);
}

TEST(Windows, AreChosenForAnInterleavedRotation) {
  Fusion fusion;
  const TensorView x = denseInput(fusion, DataType::BFloat16, {4096, 128});
  const TensorView angle = denseInput(fusion, DataType::BFloat16, {4096, 64});
  fusion.output(flattened(stack({everyOther(x, 0) * angle, everyOther(x, 1) * angle}, 2)));
  for (const Sizes sizes : {Sizes::Class, Sizes::Exact}) {
    const Plan plan = choosePlan(fusion, {}, sizes);
    ASSERT_EQ(plan.segments.size(), 1);
    EXPECT_THAT(generateKernel(plan.segments[0].schedule, {}).source, Not(HasSubstr("load<1>")));
  }
}

}  // namespace
}  // namespace braze::test
