#include "runtime/executable/relocation.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "csrc/base/containers.h"

namespace braze {
namespace {

/// A kernel may get a pointer outside its buffer, such as one to the corner of an image's padding.
constexpr int64_t kLeastReach = 1 << 16;
constexpr size_t kWord = sizeof(uint64_t);
constexpr size_t kHalf = sizeof(uint32_t);
/// An address may be given in units of up to 2^9 bytes.
constexpr int kMostDroppedBits = 9;

uint64_t valueAt(std::span<const std::byte> bytes, size_t offset, size_t size) {
  uint64_t value = 0;
  std::memcpy(&value, &bytes[offset], std::min(size, bytes.size() - offset));
  return value;
}

class Comparison {
 public:
  Comparison(std::span<const std::byte> first, std::span<const std::byte> second,
             std::span<const Probe> probes, const HostMemory& host)
      : first_(first), second_(second), probes_(probes), host_(host) {}

  Differences run() && {
    for (size_t offset = 0; offset < first_.size(); offset += kHalf) {
      if (valueAt(first_, offset, kHalf) == valueAt(second_, offset, kHalf)) continue;
      const size_t aligned = offset - offset % kWord;
      if (const auto pointer = pointerAt(offset, kWord)) {
        found_.relocations.push_back(*pointer);
        offset += kHalf;
      } else if (isHostPointer(wordAt(aligned))) {
        offset = aligned + kHalf;
      } else if (const auto half = pointerAt(offset, kHalf)) {
        found_.relocations.push_back(*half);
      } else if (!isHostPointer(
                     {offset, valueAt(first_, offset, kHalf), valueAt(second_, offset, kHalf)})) {
        found_.unexplained.push_back(wordAt(aligned));
      }
    }
    for (const Relocation& relocation : found_.relocations) {
      if (relocation.bytes == kHalf && hasUpperHalfApart(relocation))
        found_.unexplained.push_back(wordAt(relocation.offset));
    }
    return std::move(found_);
  }

 private:
  [[nodiscard]] Differences::Word wordAt(size_t offset) const {
    return {offset, valueAt(first_, offset, kWord), valueAt(second_, offset, kWord)};
  }

  /// If the `bytes` at `offset` are the low ones of a pointer that moves with a probe.
  [[nodiscard]] std::optional<Relocation> pointerAt(size_t offset, size_t bytes) const {
    if (offset + bytes > first_.size()) return std::nullopt;
    const auto difference = [&](uint64_t a, uint64_t b) {
      return bytes == kWord ? static_cast<int64_t>(a - b) : static_cast<int32_t>(a - b);
    };
    const uint64_t first = valueAt(first_, offset, bytes);
    for (const Probe& probe : probes_) {
      const int64_t addend = difference(first, probe.first);
      const int64_t reach = probe.extent + kLeastReach;
      if (addend == difference(valueAt(second_, offset, bytes), probe.second) && addend >= -reach &&
          addend <= probe.extent + reach) {
        return Relocation{offset, probe.base, addend, bytes};
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] bool isHostPointer(const Differences::Word& word) const {
    const auto movesWith = [&](const Probe& probe) {
      for (int bits = 0; bits <= kMostDroppedBits; ++bits) {
        if (word.second - word.first == (probe.second - probe.first) >> bits) return true;
      }
      return false;
    };
    const auto isOfHost = [&](uint64_t value) { return value == 0 || host_.holds(value); };
    return isOfHost(word.first) && isOfHost(word.second) && !anyOf(probes_, movesWith);
  }

  /// The upper half is the same in both captures, so nothing else would show a pointer in two
  /// parts.
  [[nodiscard]] bool hasUpperHalfApart(const Relocation& lower) const {
    const uint64_t upper = std::ranges::find(probes_, lower.base, &Probe::base)->first >> 8 * kHalf;
    for (size_t offset = 0; offset < first_.size(); offset += kHalf) {
      const bool endsPointer = offset >= kHalf && (pointerAt(offset - kHalf, kWord) ||
                                                   host_.holds(wordAt(offset - kHalf).first));
      if (valueAt(first_, offset, kHalf) == upper && !endsPointer) return true;
    }
    return false;
  }

  std::span<const std::byte> first_;
  std::span<const std::byte> second_;
  std::span<const Probe> probes_;
  const HostMemory& host_;
  Differences found_;
};

}  // namespace

Differences compareArguments(std::span<const std::byte> first, std::span<const std::byte> second,
                             std::span<const Probe> probes, const HostMemory& host) {
  return Comparison(first, second, probes, host).run();
}

}  // namespace braze
