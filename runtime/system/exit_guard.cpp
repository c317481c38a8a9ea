#include "runtime/system/exit_guard.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <mutex>

namespace braze {
namespace {

std::atomic<int> guards = 0;
std::atomic<bool> exiting = false;
std::atomic<pid_t> exitingThread = 0;

std::atomic<int> backgroundTasks = 0;
std::mutex forking;  ///< held during a fork, so that no background work begins

void waitForZero(const std::atomic<int>& counter) {
  for (int live = counter; live > 0; live = counter) counter.wait(live);
}

void waitForGuards() {
  exitingThread = gettid();
  exiting = true;
  waitForZero(guards);
}

void beforeFork() {
  forking.lock();
  waitForZero(backgroundTasks);
}

void inChild() {
  guards = 0;  // the threads that held them do not exist here
  forking.unlock();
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
  const auto inParent = [] { forking.unlock(); };
  pthread_atfork(beforeFork, inParent, inChild);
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

BackgroundWork::BackgroundWork() {
  const std::lock_guard lock(forking);
  ++backgroundTasks;
}

BackgroundWork::~BackgroundWork() {
  if (--backgroundTasks == 0) backgroundTasks.notify_all();
}

}  // namespace braze
