#pragma once

#include <functional>

namespace braze {

struct TuningProgress {
  int done = 0;  ///< Programs
  int total = 0;
  int improved = 0;    ///< those that something beat the first choice for
  int candidates = 0;  ///< that were tried
  int failed = 0;      ///< candidates that were skipped for a fault
};

/// Tunes every live Program on a GPU that has no winner yet, stores the winners and swaps them in.
/// `report` is called on this thread at the start and after each Program, and may throw to stop.
/// A worker that cannot start gives a warning, and the first choices stay.
TuningProgress tune(const std::function<void(const TuningProgress&)>& report = {});

}  // namespace braze
