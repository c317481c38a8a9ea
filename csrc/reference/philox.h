#pragma once

#include <array>
#include <cstdint>

namespace braze::reference {

/// The Philox4x32-10 block for a key and a counter of two 64-bit halves.
constexpr std::array<uint32_t, 4> philox(uint64_t key, uint64_t low, uint64_t high) {
  const auto lower = [](uint64_t word) { return static_cast<uint32_t>(word); };
  const auto upper = [](uint64_t word) { return static_cast<uint32_t>(word >> 32); };
  std::array block = {lower(low), upper(low), lower(high), upper(high)};
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * block[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * block[2];
    block = {upper(second) ^ block[1] ^ (lower(key) + round * 0x9E3779B9U), lower(second),
             upper(first) ^ block[3] ^ (upper(key) + round * 0xBB67AE85U), lower(first)};
  }
  return block;
}

/// The value of element `position` of an op::Random node.
constexpr double randomFraction(uint64_t seed, uint64_t offset, int stream, uint64_t position) {
  return (philox(seed, offset / 4 + stream, position / 4)[position % 4] >> 8) * 0x1p-24;
}

}  // namespace braze::reference
