#include "runtime/emulator/fiber.h"

#include <sys/mman.h>

// boost::context::fiber unwinds by an exception, which cannot pass through a kernel.
#include <boost/context/detail/fcontext.hpp>
#include <cstdint>

#include "runtime/system/files.h"

namespace braze {
namespace {

namespace context = boost::context::detail;

constexpr size_t kPageBytes = 4096;
/// Only the pages that are touched take memory. The lowest one is a guard.
constexpr size_t kStackBytes = 65 * kPageBytes;

}  // namespace

struct Fiber::Switch {
  Fiber* from;
  Fiber* to;

  /// Called on arrival, when it is known where the fiber that was left goes on.
  static Fiber& finish(context::transfer_t transfer) {
    const auto* self = static_cast<const Switch*>(transfer.data);
    self->from->context_ = transfer.fctx;
    return *self->to;
  }
};

Fiber::~Fiber() {
  if (stack_ != nullptr) munmap(stack_, kStackBytes);
}

void Fiber::restart(void (*body)()) {
  if (stack_ == nullptr) {
    void* memory = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    checkSystem(memory != MAP_FAILED, "map a stack for an emulated thread");
    stack_ = static_cast<std::byte*>(memory);
    checkSystem(mprotect(stack_, kPageBytes, PROT_NONE) == 0, "guard an emulated thread's stack");
  }
  // Stacks that all began at one offset in their pages would share a few sets of the cache.
  const size_t stagger = reinterpret_cast<uintptr_t>(stack_) / kPageBytes % 32 * 64;
  body_ = body;
  context_ =
      context::make_fcontext(stack_ + kStackBytes - stagger, kStackBytes - kPageBytes - stagger,
                             [](context::transfer_t start) { Switch::finish(start).body_(); });
}

void Fiber::switchTo(Fiber& next) {
  Switch passage{this, &next};
  Switch::finish(context::jump_fcontext(next.context_, &passage));
}

}  // namespace braze
