// What passes between a process and its tuning worker, and what is stored of a winner.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/tuning/problem.h"
#include "scheduler/tuning.h"

namespace braze {

struct Request {
  enum class Kind : uint8_t {
    Greet,      ///< the reply's `identity` is that of the worker's device
    Build,      ///< compile `plans` in parallel
    Open,       ///< make the arguments of `problem`
    Measure,    ///< the one of `plans`, on those
    Close,      ///< free them
    CopySpeed,  ///< the reply's `bytesPerMicrosecond`
  };

  Kind kind = Kind::Greet;
  std::vector<LoweredPlan> plans;
  TuningProblem problem;
  Timing timing = Timing::Rough;
};

struct Reply {
  Outcome outcome;  ///< of the request, whatever its kind
  std::string identity;
  double bytesPerMicrosecond = 0;
};

struct StoredSegment {
  std::string fusion;
  std::string schedule;
  std::vector<BufferRef> inputs;
  std::vector<BufferRef> outputs;
  std::vector<int> scalars;
};

struct StoredPlan {
  std::vector<StoredSegment> segments;
  int64_t scratchBytes = 0;
  std::string digest;  ///< of the LoweredPlan that passed
};

/// For the structs above, and for LoweredPlan.
template <class Message>
[[nodiscard]] std::string encode(const Message& message);
template <class Message>
[[nodiscard]] Message decode(std::string_view bytes);

}  // namespace braze
