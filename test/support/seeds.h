#pragma once

#include <cstdlib>

namespace braze::test {

/// How many cases a property test draws: `quick`, or BRAZE_TEST_SCALE times as many.
inline int casesToDraw(int quick) {
  const char* scale = std::getenv("BRAZE_TEST_SCALE");
  return quick * (scale != nullptr ? std::atoi(scale) : 1);
}

}  // namespace braze::test
