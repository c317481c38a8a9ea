#include "scheduler/schedule.h"

#include <gmock/gmock.h>

#include <functional>

#include "codegen/generate.h"
#include "csrc/base/error.h"
#include "csrc/ops/ops.h"
#include "test/support/agreement.h"

namespace braze::test {
namespace {

using enum ParallelType;
using testing::HasSubstr;

class HandSchedule : public testing::Test {
 protected:
  HandSchedule() { fusion.output(y); }

  void expectRefusal(const std::string& reason, const std::function<void(Schedule&)>& steps) {
    Schedule schedule(fusion);
    const auto lower = [&] {
      steps(schedule);
      return generateKernel(schedule, {});
    };
    EXPECT_THAT(lower, testing::ThrowsMessage<ScheduleError>(HasSubstr(reason)));
  }

  Fusion fusion;
  TensorView x = denseInput(fusion, DataType::Float32, {40, 2000});
  TensorView total = sum(x, {1});
  TensorView y = x - unsqueeze(total, {1});
};

TEST_F(HandSchedule, AnIllegalStepIsRefusedWithTheReason) {
  expectRefusal("no axis 2", [&](Schedule& s) { s.split(y, 2, 4); });
  expectRefusal("cannot be split by 0", [&](Schedule& s) { s.split(y, 0, 0); });
  expectRefusal("cannot merge with one that is not", [&](Schedule& s) { s.merge(total, 0); });
  expectRefusal("name each of the 2 loops", [&](Schedule& s) { s.reorder(y, {0, 0}); });
  expectRefusal("ThreadX loop already",
                [&](Schedule& s) { s.parallelize(y, 0, ThreadX).parallelize(y, 1, ThreadX); });
  expectRefusal("takes reduced axes", [&](Schedule& s) { s.rFactor(total, {0}); });
  expectRefusal("give it a cache first",
                [&](Schedule& s) { s.setMemoryType(x, MemoryType::Shared); });
  expectRefusal("not in shared memory", [&](Schedule& s) { s.circularBuffer(s.cacheAfter(x), 2); });
  expectRefusal("split or parallelized already",
                [&](Schedule& s) { s.split(y, 1, 8).peel(y, 2, 4); });
  expectRefusal("peeled axis of T", [&](Schedule& s) { s.peel(y, 1, 4).merge(y, 0); });
}

TEST_F(HandSchedule, AnIllegalKernelIsRefusedWithTheReason) {
  expectRefusal("2000 threads is too large", [&](Schedule& s) { s.parallelize(y, 1, ThreadX); });
  expectRefusal("register tile of 2000", [&](Schedule& s) { s.parallelize(y, 1, Unroll); });
  expectRefusal("no clusters of 40", [&](Schedule& s) { s.parallelize(y, 0, Cluster); });
  expectRefusal("differs along it", [&](Schedule& s) {
    s.parallelize(y, 0, ThreadX).split(total, 1, 32).parallelize(total, 2, ThreadX);
  });
  expectRefusal("all 80000 blocks",
                [&](Schedule& s) { s.parallelize(y, 0, BlockY).parallelize(total, 1, BlockX); });
  expectRefusal("bytes of shared memory", [&](Schedule& s) {
    const TensorId copy = s.cacheAfter(x);
    s.setMemoryType(copy, MemoryType::Shared).computeAt(copy);
  });
}

TEST_F(HandSchedule, VectorsAreWideAndOnlyWhatMayOverrunIsGuarded) {
  Schedule schedule(fusion);
  for (const TensorView tensor : {total, y}) {
    schedule.split(tensor, 1, 4).parallelize(tensor, 2, Vectorize).parallelize(tensor, 1, ThreadX);
  }
  schedule.parallelize(y, 0, BlockX).specialize();
  const std::string source = expectAgreement({scheduled("rows", schedule)})[0].at(0).source;
  const std::string body = source.substr(source.find("__global__"));
  EXPECT_THAT(body, HasSubstr("load<4>"));
  EXPECT_THAT(body, testing::Not(HasSubstr("if (")));
  EXPECT_EQ(body.find("load<"), body.rfind("load<")) << "the row is loaded once";
  EXPECT_THAT(source, testing::Not(HasSubstr("#include")));
}

TEST(CircularBuffers, CannotRunAheadOfAGather) {
  Fusion fusion;
  const TensorView table = denseInput(fusion, DataType::Float32, {12, 6});
  fusion.output(indexSelect(table, 0, denseInput(fusion, DataType::Int64, {5})));
  Schedule schedule(fusion);
  const TensorId row = schedule.cacheAfter(table);
  schedule.setMemoryType(row, MemoryType::Shared).computeAt(row, 1);
  expectAgreement({scheduled("one buffer", schedule)});
  EXPECT_THAT([&] { return generateKernel(schedule.circularBuffer(row, 2), {}); },
              testing::ThrowsMessage<ScheduleError>(HasSubstr("not known ahead")));
}

TEST(Overwrites, AnInputIsNotWrittenWhileOthersStillReadIt) {
  Fusion fusion;
  const TensorView x = denseInput(fusion, DataType::Float32, {24, 24});
  fusion.write(x, x + transpose(x, 0, 1));
  EXPECT_THAT([&] { return generateKernel(Schedule(fusion), {}); },
              testing::ThrowsMessage<ScheduleError>(HasSubstr("read at other positions")));
  EXPECT_EQ(expectAgreement({{"through scratch", fusion}})[0].size(), 2);
}

}  // namespace
}  // namespace braze::test
