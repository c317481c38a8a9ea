// What `python -m braze info` and `python -m braze cache` show.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace braze {

struct InstalledPart {
  std::string name;
  std::string detail;  ///< what it is, or what is wrong with it
  bool works = true;
};

/// Braze's version, the driver, each GPU, NVRTC, the emulator, the tuning worker and the cache.
[[nodiscard]] std::vector<InstalledPart> describeInstallation();

struct CacheUsage {
  std::string folder;
  int64_t entries = 0;
  int64_t bytes = 0;
  int64_t limitBytes = 0;
};

[[nodiscard]] CacheUsage cacheUsage();
/// Removes the stored kernels, tuning winners and replay files, and nothing else.
void clearCache();

}  // namespace braze
