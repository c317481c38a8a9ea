#include "runtime/executable/relocation.h"

#include <algorithm>
#include <cstring>

namespace braze {
namespace {

/// A kernel may get a pointer outside its buffer, such as one to the corner of an image's padding.
constexpr int64_t kLeastReach = 1 << 16;

uint64_t wordAt(std::span<const std::byte> bytes, size_t offset) {
  uint64_t word = 0;
  std::memcpy(&word, &bytes[offset], std::min(sizeof word, bytes.size() - offset));
  return word;
}

bool explains(const Probe& probe, const Differences::Word& word) {
  const auto addend = static_cast<int64_t>(word.first - probe.first);
  const int64_t reach = probe.extent + kLeastReach;
  return word.second - word.first == probe.second - probe.first && addend >= -reach &&
         addend <= probe.extent + reach;
}

}  // namespace

Differences compareArguments(std::span<const std::byte> first, std::span<const std::byte> second,
                             std::span<const Probe> probes) {
  Differences found;
  for (size_t offset = 0; offset < first.size(); offset += sizeof(uint64_t)) {
    const Differences::Word word{offset, wordAt(first, offset), wordAt(second, offset)};
    if (word.first == word.second) continue;
    const auto probe =
        std::ranges::find_if(probes, [&](auto& each) { return explains(each, word); });
    if (probe == probes.end() || offset + sizeof(uint64_t) > first.size()) {
      found.unexplained.push_back(word);
    } else {
      found.relocations.push_back(
          {offset, probe->base, static_cast<int64_t>(word.first - probe->first)});
    }
  }
  return found;
}

}  // namespace braze
