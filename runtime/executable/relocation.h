// Finds the pointers among a node's arguments, without knowing the kernel.
//
// The same work is captured twice, with each buffer moved by a distance of its own:
//
//   buffer x   0x1000 -> 0x3200        first capture    64  0x1040  0x1400
//   buffer y   0x1400 -> 0x3a00        second capture   64  0x3240  0x3a00
//
// So the second word is x + 0x40, and the third is y. Fields that were never set hold what was on
// the stack: pointers to the host's heap, which no kernel can follow, or half of a pointer. A word
// that changes in any other way is unexplained, and its node must not be replayed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/system/host_memory.h"

namespace braze {

/// An address, or another number that differs from call to call, as the two captures saw it.
struct Probe {
  int base;  ///< its position among the values that a launch is given
  uint64_t first;
  uint64_t second;
  int64_t extent;  ///< the bytes behind the address
};

/// The `bytes` at `offset` of a node's arguments are the low ones of `bases[base] + addend`.
struct Relocation {
  size_t offset;
  int base;
  int64_t addend = 0;
  size_t bytes = sizeof(uint64_t);
};

struct Differences {
  struct Word {
    size_t offset;
    uint64_t first;
    uint64_t second;
  };

  std::vector<Relocation> relocations;
  std::vector<Word> unexplained;
};

/// No two `probes` have moved by the same distance.
[[nodiscard]] Differences compareArguments(std::span<const std::byte> first,
                                           std::span<const std::byte> second,
                                           std::span<const Probe> probes, const HostMemory& host);

}  // namespace braze
