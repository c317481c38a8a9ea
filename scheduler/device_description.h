#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "csrc/base/arithmetic.h"

namespace braze {

/// What scheduling and code generation know about a GPU. The defaults describe an H200.
struct DeviceDescription {
  std::string name = "NVIDIA H200";
  int architecture = 90;  ///< 90 for sm_90
  int multiprocessors = 132;
  int threadsPerMultiprocessor = 2048;
  int blocksPerMultiprocessor = 32;
  int registersPerMultiprocessor = 65536;
  int sharedBytesPerMultiprocessor = 228 * 1024;
  int sharedBytesPerBlock = 227 * 1024;  ///< with the opt-in
  int maxClusterBlocks = 8;              ///< 1 where there are no clusters
  bool cooperativeLaunch = true;
  int64_t l2Bytes = int64_t{60} << 20;
  double bytesPerMicrosecond = 4.8e6;  ///< peak bandwidth of its memory
  double cyclesPerMicrosecond = 1980;

  [[nodiscard]] bool copiesAsynchronously() const { return architecture >= 80; }
  /// The most blocks of `threads` on one multiprocessor that leave each thread `registers`; at
  /// least 1.
  [[nodiscard]] int residentBlocks(int64_t threads, int64_t registers) const {
    const int64_t room = std::min<int64_t>(registersPerMultiprocessor / roundUp(registers, 8),
                                           threadsPerMultiprocessor);
    return static_cast<int>(std::clamp<int64_t>(room / threads, 1, blocksPerMultiprocessor));
  }

  bool operator==(const DeviceDescription&) const = default;
};

inline constexpr int kWarpSize = 32;
/// The least that memory moves at once.
inline constexpr int kSectorBytes = 32;
inline constexpr int kLineBytes = 128;
inline constexpr int kMaxThreadsPerBlock = 1024;
/// What the system takes of a multiprocessor's shared memory for each block.
inline constexpr int kReservedSharedBytes = 1024;

/// The bytes between the parts of neighbouring threads in a shared tile. Long ones get a gap, since
/// they would all start in the same few banks.
constexpr int64_t paddedStep(int64_t bytes) { return bytes % 64 == 0 ? bytes + 8 : bytes; }

}  // namespace braze
