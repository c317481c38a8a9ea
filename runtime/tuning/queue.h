// The Programs that wait to be tuned. Waiting keeps none of them alive.
#pragma once

#include <memory>
#include <vector>

#include "runtime/program.h"

namespace braze {

using ProgramRef = std::weak_ptr<Program::State>;

/// For the next call of `tune`.
void offerForTuning(ProgramRef program);
/// Those that were offered, still live and have no winner.
[[nodiscard]] std::vector<ProgramRef> untunedPrograms();

/// Returns at once. One thread tunes such Programs in turn.
void tuneInBackground(ProgramRef program);

}  // namespace braze
