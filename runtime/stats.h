#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

namespace braze {

enum class Counter : uint8_t {
  Launches,   ///< of kernels
  Replays,    ///< launches of CUDA graphs
  Compiles,   ///< of kernels that no cache held
  DiskHits,   ///< kernels that came from the disk cache
  Fallbacks,  ///< calls of a group that were handed back to PyTorch
  Unfused,    ///< operators of fused programs that PyTorch ran
  Programs,   ///< that were planned
  Tuned,      ///< Programs that were given a tuning winner, new or stored
};

/// In the order of Counter.
inline constexpr std::array<std::string_view, 8> kCounterNames = {
    "launches", "replays", "compiles", "disk_hits", "fallbacks", "unfused", "programs", "tuned"};

/// Counts since the library was loaded.
extern std::array<std::atomic<int64_t>, kCounterNames.size()> counters;

inline void increment(Counter counter, int64_t by = 1) {
  counters[static_cast<size_t>(counter)].fetch_add(by, std::memory_order_relaxed);
}

[[nodiscard]] inline int64_t valueOf(Counter counter) {
  return counters[static_cast<size_t>(counter)].load(std::memory_order_relaxed);
}

}  // namespace braze
