#include "runtime/replay.h"

#include "csrc/base/check.h"
#include "csrc/ir/text.h"
#include "runtime/disk_cache.h"
#include "runtime/tuning/worker_measurer.h"

namespace braze {
namespace {

/// The rest of the first line is for people: the device on which the fault was seen.
constexpr std::string_view kHeading = "Braze replay 2, from ";
/// The last line, without which a file is cut short. Format 1 has none.
constexpr std::string_view kEnd = "\nend";
constexpr std::string_view kFirstHeading = "Braze replay 1, from ";
constexpr int64_t kMostBytes = 4 << 20;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

Fusion readReplay(const std::string& path) {
  std::string text = readFile(path, kMostBytes);
  check(!text.starts_with("\xff\xfe") && !text.starts_with("\xfe\xff"),
        "{} is in UTF-16: save it as UTF-8", path);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  std::erase(text, '\r');
  text.erase(text.find_last_not_of(" \t\n") + 1);
  const bool isFirstFormat = text.starts_with(kFirstHeading);
  check(isFirstFormat || text.starts_with(kHeading),
        "{} is not a replay file, or is one of a newer Braze", path);
  if (!isFirstFormat) {
    const size_t end = text.rfind(kEnd);
    check(end != std::string::npos, "{} is cut short: its last line should be \"end\"", path);
    text.erase(end + 1, kEnd.size() - 1);
  }
  // The heading leaves an empty line, so that the lines keep their numbers.
  Fusion fusion = parseFusion(text.erase(0, text.find('\n')));
  check(!fusion.outputs().empty(), "{} is cut short: it has no output", path);
  return fusion;
}

}  // namespace

std::string saveReplay(const Fusion& concrete, DeviceIndex device) {
  const std::string text =
      fmt::format("{}{}\n{}end\n", kHeading, device == kEmulator ? "the emulator" : "a GPU",
                  toString(concrete));
  return writeCacheFile(digestOf(text).substr(0, 12) + ".replay", text);
}

std::string runReplay(const std::string& path) {
  const Fusion fusion = readReplay(path);
  Device& device = Device::preferred();
  const Plan plan = choosePlan(fusion, device.description());
  const LoweredPlan lowered = lowerPlan(plan, device.description());

  // In the worker, where a kernel that crashes or hangs can be told of.
  WorkerMeasurer measurer(plainProblem(fusion, device.description()), device);
  const Outcome outcome = measurer.measure({plan}, Timing::Rough)[0];
  check(outcome.passed(), "the fault is still there: {} {}", nameOf(outcome.kind), outcome.detail);

  std::string report =
      fmt::format("Ran on {}, and agreed with the plain form:\n", device.description().name);
  for (const LoweredKernel& kernel : lowered.kernels) {
    report += fmt::format("  {}: {} blocks of {} threads\n", kernel.code.name, kernel.shape.blocks,
                          kernel.shape.threads);
  }
  return report;
}

}  // namespace braze
