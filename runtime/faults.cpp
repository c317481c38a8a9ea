#include "runtime/faults.h"

#include <array>
#include <atomic>
#include <mutex>
#include <set>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"

namespace braze {
namespace {

constexpr std::array<std::string_view, 7> kPointNames = {
    "none", "translate", "schedule", "lower", "compile", "load", "launch"};

std::atomic<FaultPoint> failingPoint = FaultPoint::None;
std::atomic<void (*)(const std::string&)> warningHandler = nullptr;

bool isFirstWarning(const std::string& subject) {
  static std::mutex mutex;
  static auto* const subjects = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return subjects->insert(subject).second;
}

}  // namespace

void warnOnce(const std::string& subject, const std::string& message) {
  if (!isFirstWarning(subject)) return;
  if (const auto handler = warningHandler.load()) return handler(message);
  fmt::print(stderr, "Braze: {}\n", message);
}

void setWarningHandler(void (*handler)(const std::string& message)) { warningHandler = handler; }

void injectFault(std::string_view point) {
  const auto* found = std::find(kPointNames.begin(), kPointNames.end(), point);
  check(found != kPointNames.end(), "there is no fault point '{}'", point);
  failingPoint = static_cast<FaultPoint>(found - kPointNames.begin());
}

void passFaultPoint(FaultPoint point) {
  if (failingPoint.load(std::memory_order_relaxed) != point) return;
  fail<InternalError>("a fault was injected at '{}'", kPointNames[static_cast<size_t>(point)]);
}

}  // namespace braze
