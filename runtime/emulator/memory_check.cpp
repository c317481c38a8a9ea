#include "runtime/emulator/memory_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace braze {
namespace {

bool isPoisoned(const char* first, int bytes) {
  return static_cast<uint8_t>(*first) == kPoison && std::memcmp(first, first + 1, bytes - 1) == 0;
}

}  // namespace

GlobalMemory::GlobalMemory(const std::vector<Region>& regions, void** arguments) {
  for (const Region& region : regions) {
    void* begin = nullptr;
    std::memcpy(&begin, arguments[region.parameter], sizeof(begin));
    if (region.use == Region::Use::Fresh && region.bytes > 0) {
      std::memset(begin, kPoison, region.bytes);
    }
    spans_.push_back({reinterpret_cast<intptr_t>(begin), region});
  }
}

bool GlobalMemory::allows(const void* address, int bytes, bool write) const {
  const auto first = reinterpret_cast<intptr_t>(address);
  if ((first & (bytes - 1)) != 0) return false;
  for (const auto& [begin, region] : spans_) {
    if (first >= begin && first - begin <= region.bytes - bytes &&
        (!write || region.use != Region::Use::Read)) {
      return true;
    }
  }
  return false;
}

std::string GlobalMemory::describe(const void* address, int bytes, bool write) const {
  const auto first = reinterpret_cast<intptr_t>(address);
  const std::string access =
      fmt::format("makes a {} {} of {} bytes", first % bytes == 0 ? "forbidden" : "misaligned",
                  write ? "write" : "read", bytes);
  const auto distance = [&](const Span& span) {
    return std::max(span.begin - first, first + 1 - span.begin - span.region.bytes);
  };
  const auto nearest =
      std::min_element(spans_.begin(), spans_.end(),
                       [&](const Span& a, const Span& b) { return distance(a) < distance(b); });
  if (nearest == spans_.end()) return access;
  return fmt::format("{} at byte {} of parameter {}, which has {} bytes{}", access,
                     first - nearest->begin, nearest->region.parameter, nearest->region.bytes,
                     nearest->region.use == Region::Use::Read ? " to read" : "");
}

SharedMemory::SharedMemory(int bytes)
    : storage_(bytes + 2 * kZoneBytes, static_cast<char>(kPoison)), bytes_(bytes) {}

bool SharedMemory::holds(const void* address, int bytes) const {
  const intptr_t offset = reinterpret_cast<intptr_t>(address) -
                          reinterpret_cast<intptr_t>(storage_.data() + kZoneBytes);
  return offset >= 0 && offset <= bytes_ - bytes && offset % bytes == 0;
}

void SharedMemory::poison() { std::memset(data(), kPoison, bytes_); }

bool SharedMemory::wasOverrun() const {
  return !isPoisoned(storage_.data(), kZoneBytes) ||
         !isPoisoned(storage_.data() + kZoneBytes + bytes_, kZoneBytes);
}

}  // namespace braze
