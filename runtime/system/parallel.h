#pragma once

#include <functional>

namespace braze {

/// How many processors this process may run on.
[[nodiscard]] int processorCount();

/// Calls `body` with each number below `tasks`, on this thread and up to one more for each other
/// processor. Rethrows the exception of the lowest task that had one, once all have ended.
void parallelFor(int tasks, const std::function<void(int)>& body);

}  // namespace braze
