#include "runtime/tune.h"

#include <gmock/gmock.h>

#include <thread>

#include "test/runtime/row_sums.h"
#include "test/support/patterns.h"
#include "test/support/processes.h"
#include "test/support/run.h"
#include "test/support/scoped.h"

namespace braze {
namespace {

using test::device;
using test::expectRowSums;
using test::rowSums;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr int kCallsThatAreHot = 300;

struct TuningCache : test::ScopedCache {
  TuningCache() { options().tuneEmulator = true; }
};

void makeHot(const Program& program, int factor, bool deterministic = false) {
  for (int i = 0; i < kCallsThatAreHot; ++i)
    expectRowSums(program, factor, device(), deterministic);
}

TEST(Tune, SwapsInAWinnerThatLaterProgramsStartWith) {
  const TuningCache cache;
  Program program(rowSums(2), device());
  makeHot(program, 2);
  EXPECT_FALSE(program.isTuned());

  options().dump = {"tuning"};
  testing::internal::CaptureStderr();
  const TuningProgress progress = tune();
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::ContainsRegex("rough plan 0 ranks 0: [0-9.]+ us \\| braze_.* registers="));
  EXPECT_EQ(progress.done, 1);
  EXPECT_GT(progress.candidates, 1);
  EXPECT_EQ(progress.failed, 0);
  EXPECT_TRUE(program.isTuned());
  expectRowSums(program, 2, device());
  EXPECT_EQ(tune().total, 0);

  program = Program(rowSums(2, 7), device());  // so that the next cannot share its plans
  EXPECT_FALSE(program.isTuned());
  const Program later(rowSums(2), device());
  EXPECT_TRUE(later.isTuned());
  expectRowSums(later, 2, device());
  expectRowSums(later, 2, device(), /*deterministic=*/true);
  program = later;

  options().tune = TuneMode::Off;
  const Program untuned(rowSums(2), device());
  EXPECT_FALSE(untuned.isTuned());
  EXPECT_EQ(tune().total, 0);
}

TEST(Tune, TakesNoOtherOrderOfSumsForAFault) {
  const TuningCache cache;
  const std::array programs = {Program(test::layerNormBackward(24, 96), device()),
                               Program(test::imageNorm({2, 8, 5, 5}, 0, true), device())};
  const TuningProgress progress = tune();
  EXPECT_GT(progress.candidates, 2);
  EXPECT_EQ(progress.failed, 0);
  EXPECT_TRUE(programs[0].isTuned() && programs[1].isTuned());
}

TEST(Tune, TunesHotProgramsInTheBackgroundOnRequest) {
  const TuningCache cache;
  options().tune = TuneMode::Auto;
  const Program deterministic(rowSums(3), device());
  const Program hot(rowSums(2), device());
  makeHot(deterministic, 3, /*deterministic=*/true);
  makeHot(hot, 2);
  for (int i = 0; i < 12'000 && !hot.isTuned(); ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    expectRowSums(hot, 2, device());
  }
  EXPECT_TRUE(hot.isTuned());
  EXPECT_FALSE(deterministic.isTuned());
}

TEST(Tune, KeepsTheFirstChoiceIfTheWorkerCannotStart) {
  for (const char* worker : {"/no/such/worker", "/bin/false"}) {
    test::inNewProcess([&] {
      const TuningCache cache;
      const test::ScopedVariable variable("BRAZE_WORKER", worker);
      const test::ScopedWarnings warnings;
      const std::array programs = {Program(rowSums(2), device()), Program(rowSums(2, 9), device())};
      EXPECT_EQ(tune().done, 2);
      EXPECT_THAT(warnings.messages, ElementsAre(HasSubstr("left untuned")));
      EXPECT_FALSE(programs[0].isTuned());
      expectRowSums(programs[0], 2, device());
    });
  }
}

TEST(Tune, LetsTheProcessExitAtAnyMoment) {
  for (const int milliseconds : {0, 30, 300}) {
    test::inNewProcess([&] {
      options().tuneEmulator = true;
      options().tune = TuneMode::Auto;
      options().cacheFolder = "";
      warmUpCompiler();
      const Program program(rowSums(2), device());
      makeHot(program, 2);
      std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
    });
  }
}

}  // namespace
}  // namespace braze
