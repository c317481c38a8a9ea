// The blocks that may wait for each other, a *group*, are alive together: one block, a cluster or a
// cooperative grid. A fiber runs one thread after another until one has to wait, and only then is
// another fiber needed. The thread that became ready last runs first, so a warp gets as far ahead
// of the others as the barriers let it, and a missing barrier shows.
#include "runtime/emulator/grid.h"

#include <array>
#include <deque>
#include <mutex>
#include <numeric>

#include "csrc/base/arithmetic.h"
#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "runtime/emulator/fiber.h"
#include "runtime/emulator/memory_check.h"
#include "runtime/faults.h"
#include "scheduler/device_description.h"

namespace braze {
namespace {

struct Thread;

struct Barrier {
  int arrived = 0;
  int64_t phase = 0;  ///< how often all have arrived
  std::vector<Thread*> waiting;
};

struct Warp {
  Barrier barrier;
  /// A lane may offer its next value before the others have taken the last.
  std::array<std::array<unsigned, kWarpSize>, 2> offered;
};

struct Block {
  SharedMemory shared;
  std::vector<Warp> warps;
  Barrier barrier;
  unsigned index = 0;
  int unfinished = 0;
};

struct Thread {
  Block* block;
  unsigned index;
  Fiber* fiber = nullptr;     ///< none until it starts
  int64_t clusterPhase = -1;  ///< in which it has arrived but not yet waited
  const char* waitsAt = nullptr;
};

class Grid;
Grid* running = nullptr;

class Grid {
 public:
  Grid(emulator::Entry entry, const LaunchShape& shape, void** arguments, uint64_t seed)
      : entry_(entry),
        shape_(shape),
        arguments_(arguments),
        memory_(shape.regions, arguments),
        random_(seed) {
    const int64_t alive = shape.cooperative ? shape.blocks : shape.clusterBlocks;
    for (int64_t i = 0; i < alive; ++i) {
      blocks_.push_back(
          {SharedMemory(shape.sharedBytes), std::vector<Warp>(ceilDiv(shape.threads, kWarpSize))});
    }
    clusters_.resize(alive / shape.clusterBlocks);
  }

  void run(std::string_view name) {
    const int64_t groups = shape_.blocks / count(blocks_);
    int64_t group = draw(groups);
    int64_t step = draw(groups) + 1;
    while (std::gcd(step, groups) != 1) ++step;
    for (int64_t i = 0; i < groups && fault_.empty(); ++i, group = (group + step) % groups) {
      runGroup(group * count(blocks_));
    }
    check<IndexError>(!assertionFailed_, "{}", fault_);
    check<InternalError>(fault_.empty(), "in kernel {}, {}", name, fault_);
    for (const Block& block : blocks_) {
      check<InternalError>(!block.shared.wasOverrun(),
                           "kernel {} writes outside its {} bytes of shared memory", name,
                           shape_.sharedBytes);
    }
  }

  void blockSync() { meet(current_->block->barrier, shape_.threads, "a block barrier"); }

  unsigned shuffle(unsigned value, unsigned fromLane) {
    Warp& warp = current_->block->warps[current_->index / kWarpSize];
    auto& offered = warp.offered[warp.barrier.phase % 2];
    offered[current_->index % kWarpSize] = value;
    meet(warp.barrier, kWarpSize, "a shuffle");
    return offered[fromLane];
  }

  void clusterArrive() {
    if (current_->clusterPhase >= 0) stop("arrives at the cluster barrier twice without waiting");
    current_->clusterPhase = cluster().phase;
    arrive(cluster(), shape_.threads * shape_.clusterBlocks);
  }

  void clusterWait() {
    if (current_->clusterPhase < 0) stop("waits at the cluster barrier without having arrived");
    if (std::exchange(current_->clusterPhase, -1) == cluster().phase) {
      wait(cluster(), "the cluster barrier");
    }
  }

  void* mapShared(void* address, int rank) {
    Block& own = *current_->block;
    if (rank < 0 || rank >= shape_.clusterBlocks) stop("names a block outside its cluster");
    if (!own.shared.holds(address, 1)) stop("maps an address outside its shared memory");
    Block& other = *(&own - own.index % shape_.clusterBlocks + rank);
    if (other.unfinished == 0) stop("maps the shared memory of a block that has ended");
    return other.shared.data() + (static_cast<char*>(address) - own.shared.data());
  }

  void gridSync() {
    if (!shape_.cooperative) stop("waits for the grid in a launch that is not cooperative");
    meet(grid_, count(threads_), "the grid barrier");
  }

  void checkAccess(const void* address, int bytes, bool write) {
    if (memory_.allows(address, bytes, write) || current_->block->shared.holds(address, bytes)) {
      return;
    }
    blame(*current_, memory_.describe(address, bytes, write));
    abandon();
  }

  void failAssertion(const char* message) {
    fault_ = *message != '\0' ? message : "an assertion failed";
    assertionFailed_ = true;
    abandon();
  }

 private:
  void runGroup(int64_t firstBlock) {
    threads_.clear();
    for (Block& block : blocks_) {
      block.index = firstBlock++;
      block.unfinished = shape_.threads;
      block.shared.poison();
      for (int index = 0; index < shape_.threads; ++index) {
        threads_.push_back({&block, static_cast<unsigned>(index)});
      }
    }
    for (Barrier& barrier : clusters_) barrier.arrived = 0;
    for (Thread& thread : threads_) makeReady(&thread, 0);
    fibersInUse_ = 0;
    // A fiber comes back here when there is no thread that it can run or switch to.
    while (fault_.empty() && !ready_.empty()) {
      Fiber& fiber = idleFiber();
      takeNext().fiber = &fiber;
      scheduler_.switchTo(fiber);
    }
    for (const Thread& thread : threads_) {
      if (thread.waitsAt == nullptr || !fault_.empty()) continue;
      blame(thread, fmt::format("is in a deadlock at {}", thread.waitsAt));
    }
  }

  Fiber& idleFiber() {
    static auto* const fibers = new std::deque<Fiber>;
    if (fibersInUse_ == fibers->size()) fibers->emplace_back();
    Fiber& fiber = (*fibers)[fibersInUse_++];
    fiber.restart([] { running->runThreads(); });
    return fiber;
  }

  void runThreads() {
    Fiber& self = *current_->fiber;
    while (true) {
      entry_(arguments_);
      --current_->block->unfinished;
      if (ready_.empty() || ready_.back()->fiber != nullptr) leave(self);
      takeNext().fiber = &self;
    }
  }

  Thread& takeNext() {
    current_ = ready_.back();
    ready_.pop_back();
    current_->waitsAt = nullptr;
    interface_.thread.x = current_->index;
    interface_.block.x = current_->block->index;
    interface_.shared = current_->block->shared.data();
    return *current_;
  }

  void leave(Fiber& self) {
    const bool canResume = !ready_.empty() && ready_.back()->fiber != nullptr;
    self.switchTo(canResume ? *takeNext().fiber : scheduler_);
  }

  /// Puts `thread` at a random place among the ready ones from `first` on.
  void makeReady(Thread* thread, int64_t first) {
    ready_.push_back(thread);
    std::swap(ready_.back(), ready_[first + draw(std::ssize(ready_) - first)]);
  }

  /// Whether this thread was the last.
  bool arrive(Barrier& barrier, int expected) {
    if (++barrier.arrived < expected) return false;
    const int64_t first = std::ssize(ready_);
    for (Thread* thread : barrier.waiting) makeReady(thread, first);
    barrier.waiting.clear();
    barrier.arrived = 0;
    ++barrier.phase;
    return true;
  }

  void wait(Barrier& barrier, const char* name) {
    barrier.waiting.push_back(current_);
    current_->waitsAt = name;
    leave(*current_->fiber);
  }

  void meet(Barrier& barrier, int expected, const char* name) {
    if (!arrive(barrier, expected)) wait(barrier, name);
  }

  Barrier& cluster() {
    return clusters_[(current_->block - blocks_.data()) / shape_.clusterBlocks];
  }

  /// A number below `limit`, which is at most 2^32.
  int64_t draw(int64_t limit) {
    random_ = random_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<int64_t>((random_ >> 32) * limit >> 32);
  }

  void blame(const Thread& thread, std::string_view what) {
    fault_ = fmt::format("thread {} of block {} {}", thread.index, thread.block->index, what);
  }

  /// Ends the launch. No fiber is ever resumed.
  void abandon() { current_->fiber->switchTo(scheduler_); }

  void stop(const char* what) {
    blame(*current_, what);
    abandon();
  }

  emulator::Interface& interface_ = emulatorInterface();
  const emulator::Entry entry_;
  const LaunchShape& shape_;
  void** const arguments_;
  const GlobalMemory memory_;
  uint64_t random_;

  std::vector<Block> blocks_;
  std::vector<Thread> threads_;
  std::vector<Barrier> clusters_;
  Barrier grid_;
  std::vector<Thread*> ready_;
  Thread* current_ = nullptr;
  Fiber scheduler_;
  size_t fibersInUse_ = 0;

  std::string fault_;
  bool assertionFailed_ = false;
};

}  // namespace

emulator::Interface& emulatorInterface() {
  static emulator::Interface interface = {
      .blockSync = [] { running->blockSync(); },
      .shuffle = [](unsigned value, unsigned lane) { return running->shuffle(value, lane); },
      .clusterArrive = [] { running->clusterArrive(); },
      .clusterWait = [] { running->clusterWait(); },
      .mapShared = [](void* address, int rank) { return running->mapShared(address, rank); },
      .gridSync = [] { running->gridSync(); },
      .checkAccess = [](const void* address, int bytes,
                        bool write) { running->checkAccess(address, bytes, write); },
      .failAssertion = [](const char* message) { running->failAssertion(message); }};
  return interface;
}

void runGrid(std::string_view name, emulator::Entry entry, const LaunchShape& shape,
             void** arguments, uint64_t seed) {
  static std::mutex turn;
  const std::lock_guard lock(turn);
  Grid grid(entry, shape, arguments, seed);
  running = &grid;
  emulatorInterface().threads.x = shape.threads;
  emulatorInterface().blocks.x = shape.blocks;
  grid.run(name);
}

}  // namespace braze
