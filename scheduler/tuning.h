// Which candidates are timed, and which one wins. Nothing here runs a kernel.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/plan.h"

namespace braze {

struct KernelFacts {
  std::string name;
  int registers = 0;   ///< of one thread
  int localBytes = 0;  ///< likewise: spills and arrays that are not in registers
  int64_t blocks = 0;
  int threads = 0;
  int sharedBytes = 0;
};

/// What became of one candidate.
struct Outcome {
  enum class Kind : uint8_t {
    Passed,
    Unfit,  ///< illegal, or too large for the device: no fault of anything
    CompileFailed,
    LaunchFailed,
    Crashed,  ///< it took down the worker or its CUDA context
    Hung,
    StrayWrite,  ///< into a guard zone or an input
    WrongResult,
  };

  Kind kind = Kind::Passed;
  std::string detail;
  double microseconds = 0;           ///< of all its kernels
  std::vector<KernelFacts> kernels;  ///< if they were loaded

  [[nodiscard]] bool passed() const { return kind == Kind::Passed; }
};

[[nodiscard]] std::string_view nameOf(Outcome::Kind kind);

enum class Timing : uint8_t {
  Rough,  ///< enough to tell the losers
  Careful,
};

/// Checks and times Plans of one Fusion.
class Measurer {
 public:
  virtual ~Measurer() = default;
  /// One Outcome for each. It gets them together so that it can compile them in parallel.
  [[nodiscard]] virtual std::vector<Outcome> measure(const std::vector<Plan>& plans,
                                                     Timing timing) = 0;
};

/// Each segmentation, with the schedules that each of its segments could have instead.
struct Segmentation {
  Plan plan;
  std::vector<std::vector<Schedule>> alternatives;  ///< for each segment, best first
};

/// `candidatePlans`, each with its `candidateSchedules`.
[[nodiscard]] std::vector<Segmentation> searchSpace(const Fusion& concrete,
                                                    const DeviceDescription& device);

struct Candidate {
  int segmentation = 0;
  /// For each segment, 0 for its own schedule, or else 1 + the position of an alternative.
  std::vector<int> ranks;

  bool operator==(const Candidate&) const = default;
};

struct Trial {
  Candidate candidate;
  Timing timing;
  Outcome outcome;
};

struct SearchResult {
  std::optional<Candidate> winner;  ///< none if no candidate passed
  bool improved = false;            ///< it is not the first choice
  std::vector<Trial> trials;
};

[[nodiscard]] Plan planOf(const Candidate& candidate, const std::vector<Segmentation>& space);

/// Times each segmentation, and each change of one of its schedules, roughly. The best few, and the
/// mixes of the best changes, are then timed carefully beside the first choice, which is the first
/// segmentation as it is. That stays unless it is clearly beaten.
[[nodiscard]] SearchResult search(const std::vector<Segmentation>& space, Measurer& measurer);

}  // namespace braze
