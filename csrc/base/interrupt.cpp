#include "csrc/base/interrupt.h"

#include <unistd.h>

#include <utility>

namespace braze {
namespace {

std::atomic<bool (*)()> source = nullptr;
thread_local std::atomic<bool>* sharedFlag = nullptr;
thread_local int deferrals = 0;

bool isRequestedNow() {
  thread_local std::chrono::steady_clock::time_point lastCheck;
  const auto isRequested = source.load();
  const auto now = std::chrono::steady_clock::now();
  if (isRequested == nullptr || now - lastCheck < kInterruptPeriod) return false;
  lastCheck = now;
  return gettid() == getpid() && isRequested();
}

}  // namespace

void setInterruptSource(bool (*isRequested)()) { source = isRequested; }

void checkInterrupt() {
  if (deferrals > 0) return;
  if ((sharedFlag == nullptr || !*sharedFlag) && !isRequestedNow()) return;
  if (sharedFlag != nullptr) *sharedFlag = true;
  throw Interrupted();
}

DeferredInterrupt::DeferredInterrupt() { ++deferrals; }

DeferredInterrupt::~DeferredInterrupt() { --deferrals; }

SharedInterrupt::SharedInterrupt(std::atomic<bool>& flag)
    : outer_(std::exchange(sharedFlag, &flag)) {}

SharedInterrupt::~SharedInterrupt() { sharedFlag = outer_; }

std::atomic<bool>* SharedInterrupt::current() { return sharedFlag; }

}  // namespace braze
