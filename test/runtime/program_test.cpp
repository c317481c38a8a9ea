#include "runtime/program.h"

#include <gmock/gmock.h>

#include <thread>

#include "runtime/stats.h"
#include "test/runtime/row_sums.h"
#include "test/support/processes.h"
#include "test/support/run.h"
#include "test/support/scoped.h"

namespace braze {
namespace {

using test::device;
using test::expectRowSums;
using test::rowSums;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Program, CountsItsLaunchesAndSharesItsKernel) {
  const Program first(rowSums(2), device());
  const int64_t built = valueOf(Counter::Compiles) + valueOf(Counter::DiskHits);
  const int64_t launches = valueOf(Counter::Launches);
  expectRowSums(Program(rowSums(2), device()), 2, device());
  EXPECT_EQ(valueOf(Counter::Compiles) + valueOf(Counter::DiskHits), built);
  EXPECT_EQ(valueOf(Counter::Launches), launches + 1);
}

TEST(Program, WorksAfterAFaultAtEachStage) {
  for (const char* point : {"schedule", "lower", "compile", "load", "launch"}) {
    injectFault(point);
    EXPECT_THAT([] { expectRowSums(Program(rowSums(2), device()), 2, device()); },
                ThrowsMessage<InternalError>(HasSubstr(point)));
    injectFault("none");
    expectRowSums(Program(rowSums(2), device()), 2, device());
  }
}

TEST(Program, ExplainsAndTimesItsKernels) {
  const test::ScopedCache cache;
  options().tuneEmulator = true;
  const std::vector<KernelReport> reports = Program(rowSums(2), device()).explain(/*timed=*/true);
  ASSERT_EQ(reports.size(), 1);
  EXPECT_THAT(reports[0].ptx, HasSubstr(".entry " + reports[0].kernel.name));
  EXPECT_GT(reports[0].registers, 0);
  EXPECT_EQ(reports[0].bytesMoved, 6 * 64 * 4 + 6 * 4);
  EXPECT_GT(reports[0].microseconds, 0);
  EXPECT_GT(reports[0].floorMicroseconds, 0);
}

TEST(Program, RunsInAForkedChild) {
  const Program program(rowSums(2), kEmulator);
  expectRowSums(program, 2, kEmulator);
  EXPECT_TRUE(test::succeeds(test::inFork([&] {
    expectRowSums(program, 2, kEmulator);
    expectRowSums(Program(rowSums(5), kEmulator), 5, kEmulator);
  })));
}

TEST(Program, LetsTheProcessExitWhileNvrtcWorks) {
  for (const int milliseconds : {0, 20, 60}) {
    test::inNewProcess([&] {
      warmUpCompiler();
      std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
    });
  }
}

TEST(Threads, BuildAndCallProgramsAtOnce) {
  const Program shared(rowSums(2), device());
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, factor = 11 + thread % 2] {
      for (int rows = 8; rows < 24; ++rows) {
        expectRowSums(Program(rowSums(factor, rows), device()), factor, device());
        expectRowSums(shared, 2, device());
      }
    });
  }
}

}  // namespace
}  // namespace braze
