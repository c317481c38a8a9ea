#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>

namespace braze {

constexpr int64_t floorDiv(int64_t a, int64_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}
constexpr int64_t ceilDiv(int64_t a, int64_t b) { return floorDiv(a + b - 1, b); }
constexpr int64_t roundUp(int64_t a, int64_t multiple) { return ceilDiv(a, multiple) * multiple; }

constexpr int64_t ceilPowerOfTwo(int64_t n) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(n)));
}

constexpr int64_t floorPowerOfTwo(int64_t n) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(n)));
}

constexpr double real(int64_t n) { return static_cast<double>(n); }

inline int64_t product(std::span<const int64_t> values) {
  return std::accumulate(values.begin(), values.end(), int64_t{1}, std::multiplies<>());
}

}  // namespace braze
