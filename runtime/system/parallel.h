#pragma once

#include <functional>
#include <future>

namespace braze {

/// How many processors this process may run on.
[[nodiscard]] int processorCount();

/// Calls `body` with each number below `tasks`, on this thread and up to one more for each other
/// processor. Rethrows the exception of the lowest task that had one, once all have ended.
void parallelFor(int tasks, const std::function<void(int)>& body);

/// Starts `task` on a thread of its own, which an exit or a fork of the process waits for.
std::future<void> runInBackground(std::function<void()> task);

/// Runs work that cannot be interrupted, such as NVRTC's, on a thread of its own, and waits for it.
/// An interrupt ends the wait and leaves the task to finish, so it must own all that it uses.
void runAbandonably(std::function<void()> task);

}  // namespace braze
