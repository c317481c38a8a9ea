// How large one kernel may grow. Past these sizes, compile time and registers cost more than a
// further launch does.
#pragma once

#include <cstdint>

namespace braze {

inline constexpr int kMaxValuesInKernel = 640;
inline constexpr int kMaxAccessesInKernel = 96;
inline constexpr int kMaxCollectivesInKernel = 16;
/// See kernel_size.h. The passes recurse along a chain, so its length also bounds their stack.
inline constexpr int kMaxChainInKernel = 160;
inline constexpr int kMaxIndexGrowth = 128;
inline constexpr int kMaxCodeInKernel = 1500;
/// The longest reduction that a thread does by itself, and the most iterations of several in each
/// other.
inline constexpr int64_t kMaxNestedReduction = 32;
inline constexpr int64_t kMaxNestedElements = 256;
/// The widest vector of such a reduction.
inline constexpr int64_t kNestedVector = 8;
/// A thread loads at most this many partial results of a grid reduction. Where there are more, the
/// blocks share the work, at the price of a second barrier.
inline constexpr int64_t kMaxGatheredPartials = 18;

/// The most vectors that a matrix is multiplied with in one reading.
inline constexpr int64_t kMaxVectors = 8;
/// The fewest rows and columns of such a matrix.
inline constexpr int64_t kLeastMatrixSide = 256;

// What tensor cores and the copy engine set.
/// The elements in one swizzled line of 128 bytes.
inline constexpr int64_t kTileDepth = 64;
inline constexpr int64_t kWarpsInGroup = 4;
/// Four lanes with a vector of sums each.
inline constexpr int64_t kInterleavedRows = 32;
inline constexpr int64_t kMaxRowsInBox = 256;
inline constexpr int64_t kMaxMappedExtent = int64_t{1} << 30;

}  // namespace braze
