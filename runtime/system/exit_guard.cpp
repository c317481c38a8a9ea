#include "runtime/system/exit_guard.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

namespace braze {
namespace {

std::atomic<int> guards = 0;
std::atomic<bool> exiting = false;
std::atomic<pid_t> exitingThread = 0;

void waitForGuards() {
  exitingThread = gettid();
  exiting = true;
  for (int live = guards; live > 0; live = guards) guards.wait(live);
}

void leave() {
  if (--guards == 0) guards.notify_all();
}

struct MainThreadEnd {
  ~MainThreadEnd() { waitForGuards(); }
};

[[maybe_unused]] const bool installed = [] {
  // Thread-local objects go before all static ones, even those that libraries make later.
  if (gettid() == getpid()) {
    thread_local const MainThreadEnd end;
  }
  // The threads that held guards do not exist in a forked child.
  pthread_atfork(nullptr, nullptr, [] { guards = 0; });
  return std::atexit(waitForGuards) == 0;
}();

}  // namespace

ExitGuard::ExitGuard() {
  ++guards;
  if (!exiting || gettid() == exitingThread) return;
  leave();
  throw ExitingError();
}

ExitGuard::~ExitGuard() { leave(); }

}  // namespace braze
