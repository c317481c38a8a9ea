// Binaries and tuning winners, shared by all processes of one user. docs/runtime.md has the
// guarantees. Trouble with the disk gives one warning and is otherwise a miss.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace braze {

/// 32 hexadecimal digits that follow from `bytes`.
[[nodiscard]] std::string digestOf(std::string_view bytes);

/// What was stored under exactly `key` by this version of Braze, if it is still whole.
[[nodiscard]] std::optional<std::string> readCache(std::string_view key);
void writeCache(std::string_view key, std::string_view value);

/// Stores `bytes` as they are among the cache's files, and returns the path, or "".
std::string writeCacheFile(const std::string& name, std::string_view bytes);
/// Where a file of this name belongs, or "" if there is no cache.
[[nodiscard]] std::string cachePath(const std::string& name);

}  // namespace braze
