#include "runtime/system/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <vector>

namespace braze {

int processorCount() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

void parallelFor(int tasks, const std::function<void(int)>& body) {
  if (tasks == 1) return body(0);
  std::vector<std::exception_ptr> failures(tasks);
  std::atomic<int> next = 0;
  const auto work = [&] {
    for (int task = next++; task < tasks; task = next++) {
      try {
        body(task);
      } catch (...) {
        failures[task] = std::current_exception();
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (int i = std::min(tasks, processorCount()); i > 1; --i) helpers.emplace_back(work);
    work();
  }
  for (const auto& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace braze
