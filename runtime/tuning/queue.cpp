#include "runtime/tuning/queue.h"

#include <deque>
#include <mutex>
#include <thread>

#include "runtime/program_state.h"
#include "runtime/tuning/tune_program.h"

namespace braze {
namespace {

struct Queues {
  std::mutex mutex;
  std::vector<ProgramRef> offered;
  std::deque<ProgramRef> hot;  ///< the first is being tuned
};

Queues& queues() {
  static auto* const instance = new Queues;
  return *instance;
}

void dropSettled(std::vector<ProgramRef>& programs) {
  std::erase_if(programs, [](const ProgramRef& reference) {
    const auto program = reference.lock();
    return !program || program->isTuned();
  });
}

void tuneHotPrograms() {
  std::unique_lock lock(queues().mutex);
  for (auto& hot = queues().hot; !hot.empty(); hot.pop_front()) {
    const auto program = hot.front().lock();
    lock.unlock();
    if (program) tuneProgram(*program);
    lock.lock();
  }
}

}  // namespace

void offerForTuning(ProgramRef program) {
  const std::lock_guard lock(queues().mutex);
  std::vector<ProgramRef>& offered = queues().offered;
  if (offered.size() == offered.capacity()) {
    dropSettled(offered);
    offered.reserve(2 * offered.size());
  }
  offered.push_back(std::move(program));
}

std::vector<ProgramRef> untunedPrograms() {
  const std::lock_guard lock(queues().mutex);
  dropSettled(queues().offered);
  return queues().offered;
}

void tuneInBackground(ProgramRef program) {
  const std::lock_guard lock(queues().mutex);
  if (queues().hot.empty()) std::thread(tuneHotPrograms).detach();
  queues().hot.push_back(std::move(program));
}

}  // namespace braze
