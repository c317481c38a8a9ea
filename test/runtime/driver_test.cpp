// What Braze asks of the driver, and how it takes a refusal.
#include <gmock/gmock.h>

#include "csrc/ops/reductions.h"
#include "runtime/program.h"
#include "runtime/tune.h"
#include "test/mock_driver/with_mock.h"
#include "test/support/scoped.h"

namespace braze {
namespace {

using test::MockDriver;
using test::MockLaunch;
using test::withMock;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::FieldsAre;

/// A sum whose parts are spread over `blocks` blocks in the given way.
Program spreadSum(ParallelType type, int blocks, int64_t steps = 1) {
  Fusion fusion;
  const TensorView x = fusion.input({DataType::Float32, {steps * blocks * 128}, {1}});
  fusion.output(sum(x, {0}));
  TensorId reduced = 0;
  while (!fusion[reduced].is<op::Reduce>()) ++reduced;
  Schedule schedule(fusion);
  schedule.split(reduced, 0, 128).split(reduced, 0, blocks).parallelize(reduced, 1, type);
  schedule.parallelize(reduced, 2, ParallelType::ThreadX);
  return {fusion, 0, &schedule};
}

void call(const Program& program, void* stream = nullptr) {
  const std::vector<void*> anywhere = {nullptr};
  program.run({anywhere, anywhere, {}, [](int64_t) { return nullptr; }, {}, stream});
}

TEST(Driver, IsToldOfClustersAndOfBlocksThatWaitForEachOther) {
  withMock([](MockDriver& driver) {
    call(spreadSum(ParallelType::Cluster, 4));
    call(spreadSum(ParallelType::BlockX, 264));
    EXPECT_THAT(
        driver.launches,
        ElementsAre(FieldsAre(4, 4, /*cooperative=*/false, /*startsEarly=*/true, testing::_),
                    FieldsAre(264, 1, /*cooperative=*/true, /*startsEarly=*/true, testing::_)));
  });
}

TEST(Driver, GetsALongGridThatCannotCrowdOntoSomeMultiprocessors) {
  withMock([](MockDriver& driver) {
    driver.residentBlocks = 8;
    call(spreadSum(ParallelType::BlockX, 264));
    call(spreadSum(ParallelType::BlockX, 264, 1000));
    EXPECT_THAT(driver.launches, ElementsAre(Field(&MockLaunch::sharedBytes, testing::Lt(1024)),
                                             Field(&MockLaunch::sharedBytes, 228 * 1024 / 3)));
  });
}

TEST(Driver, ThatIsOldStartsNoCooperativeGridEarly) {
  withMock([](MockDriver& driver) {
    driver.version = 12040;
    call(spreadSum(ParallelType::BlockX, 264));
    EXPECT_THAT(driver.launches, ElementsAre(Field(&MockLaunch::startsEarly, false)));
  });
}

TEST(Driver, GetsThePlainFormIfAGridDoesNotFitOrIsRefused) {
  withMock([](MockDriver& driver) {
    const auto expectPlainForm = [&](const Program& program) {
      driver.launches.clear();
      call(program);
      EXPECT_FALSE(driver.launches.empty());
      EXPECT_THAT(driver.launches, Each(Field(&MockLaunch::cooperative, false)));
    };
    expectPlainForm(spreadSum(ParallelType::BlockX, 265));

    const Program program = spreadSum(ParallelType::BlockX, 264);
    driver.refusesCooperative = true;
    expectPlainForm(program);
    driver.refusesCooperative = false;
    expectPlainForm(program);
  });
}

TEST(Driver, ThatReportsNoClocksGetsAPlan) {
  withMock([](MockDriver& driver) {
    driver.reportsClocks = false;
    call(Program(spreadSum(ParallelType::Cluster, 4).fusion(), 0));
    EXPECT_FALSE(driver.launches.empty());
  });
}

TEST(Driver, LaunchesInAGreenContextButNotInAnotherDevices) {
  withMock([](MockDriver& driver) {
    const Program program = spreadSum(ParallelType::Cluster, 4);
    int other = 0;
    driver.context = &other;
    call(program);
    EXPECT_EQ(driver.contextOfLastLaunch, &other);
    driver.deviceOfOtherContexts = 1;
    call(program);
    EXPECT_EQ(driver.contextOfLastLaunch, &driver);
    EXPECT_EQ(driver.context, &other);
  });
}

TEST(Driver, KeepsForGoodOnlyTheKernelsThatAGraphCaptured) {
  withMock([](MockDriver& driver) {
    const Program program = spreadSum(ParallelType::Cluster, 4);
    const GeneratedKernel generated = program.explain(/*timed=*/false)[0].kernel;
    const KernelCode code{generated.name, generated.source};
    const auto kernel = Device::at(0).kernels({&code})[0].kernel;
    int stream = 0;
    call(program, &stream);
    EXPECT_FALSE(kernel->isPinned());
    driver.captures = true;
    call(program, &stream);
    EXPECT_TRUE(kernel->isPinned());
  });
}

TEST(Driver, KeepsTheWorkerOffAGpuThatCannotBeShared) {
  withMock([](MockDriver& driver) {
    const test::ScopedCache cache;
    const test::ScopedWarnings warnings;
    const Program program(spreadSum(ParallelType::Cluster, 4).fusion(), 0);
    driver.underMps = true;
    EXPECT_EQ(tune().candidates, 0);
    driver = {.exclusive = true};
    EXPECT_EQ(tune().candidates, 0);
    EXPECT_THAT(warnings.messages,
                ElementsAre(testing::HasSubstr("MPS"), testing::HasSubstr("exclusive")));
  });
}

}  // namespace
}  // namespace braze
