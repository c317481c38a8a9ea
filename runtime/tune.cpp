#include "runtime/tune.h"

#include "csrc/base/containers.h"
#include "runtime/tuning/queue.h"
#include "runtime/tuning/tune_program.h"

namespace braze {

TuningProgress tune(const std::function<void(const TuningProgress&)>& report) {
  const std::vector<ProgramRef> programs = untunedPrograms();
  TuningProgress progress{.total = count(programs)};
  if (report) report(progress);
  for (const ProgramRef& reference : programs) {
    const auto program = reference.lock();
    const SearchResult result = program ? tuneProgram(*program) : SearchResult{};
    ++progress.done;
    if (result.improved) ++progress.improved;
    for (const auto& [candidate, timing, outcome] : result.trials) {
      if (timing == Timing::Rough) ++progress.candidates;
      if (!outcome.passed() && outcome.kind != Outcome::Kind::Unfit) ++progress.failed;
    }
    if (report) report(progress);
  }
  return progress;
}

}  // namespace braze
