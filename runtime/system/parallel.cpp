#include "runtime/system/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <future>
#include <memory>
#include <thread>
#include <vector>

#include "csrc/base/interrupt.h"
#include "runtime/system/exit_guard.h"

namespace braze {
namespace {

void await(const std::future<void>& future) {
  while (future.wait_for(kInterruptPeriod) != std::future_status::ready) checkInterrupt();
}

}  // namespace

int processorCount() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

void parallelFor(int tasks, const std::function<void(int)>& body) {
  if (tasks == 1) return body(0);
  std::vector<std::exception_ptr> failures(tasks);
  std::atomic<int> next = 0;
  std::atomic<bool> ownFlag = false;
  std::atomic<bool>& interrupted =
      SharedInterrupt::current() != nullptr ? *SharedInterrupt::current() : ownFlag;
  const auto work = [&] {
    const SharedInterrupt shared(interrupted);
    for (int task = next++; task < tasks && !interrupted; task = next++) {
      try {
        body(task);
      } catch (...) {
        failures[task] = std::current_exception();
      }
    }
  };
  {
    const SharedInterrupt shared(interrupted);
    std::vector<std::future<void>> helpers;
    for (int i = std::min(tasks, processorCount()); i > 1; --i)
      helpers.push_back(std::async(std::launch::async, work));
    work();
    for (const std::future<void>& helper : helpers) await(helper);
  }
  if (interrupted) throw Interrupted();
  for (const auto& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

std::future<void> runInBackground(std::function<void()> task) {
  // It is taken here, so that neither an exit nor a fork can slip in before the thread starts.
  auto guard = std::make_unique<BackgroundWork>();
  std::packaged_task<void()> packaged(std::move(task));
  std::future<void> done = packaged.get_future();
  // NVRTC takes locks while a thread ends, so another thread holds the guard until that is over.
  std::thread([guard = std::move(guard), packaged = std::move(packaged)]() mutable {
    std::thread(std::move(packaged)).join();
  }).detach();
  return done;
}

void runAbandonably(std::function<void()> task) {
  std::future<void> done = runInBackground(std::move(task));
  await(done);
  done.get();
}

}  // namespace braze
