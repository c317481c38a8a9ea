#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <iostream>

namespace braze::test {

/// Runs `body` in a forked child, whose exit status tells whether its expectations held. The child
/// may use the emulator, but no GPU.
inline pid_t inFork(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child != 0) return child;
  EXPECT_NO_THROW(body());
  std::fflush(nullptr);
  _exit(testing::Test::HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
}

[[nodiscard]] inline bool succeeds(pid_t child) {
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

/// Runs `body` in a new start of this program, which has no kernel, worker or driver yet, and
/// expects that to exit cleanly.
inline void inNewProcess(const std::function<void()>& body) {
  testing::GTEST_FLAG(death_test_style) = "threadsafe";
  const auto runAndExit = [&] {
    body();
    const auto& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
    std::exit(result.Failed() ? EXIT_FAILURE : EXIT_SUCCESS);
  };
  EXPECT_EXIT(runAndExit(), testing::ExitedWithCode(EXIT_SUCCESS), "");
}

}  // namespace braze::test
