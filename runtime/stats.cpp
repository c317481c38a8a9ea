#include "runtime/stats.h"

namespace braze {

constinit std::array<std::atomic<int64_t>, kCounterNames.size()> counters{};

}  // namespace braze
