#include "runtime/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <random>
#include <vector>

#include "csrc/base/check.h"
#include "runtime/faults.h"
#include "runtime/installation.h"
#include "runtime/options.h"
#include "runtime/system/files.h"

namespace braze {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigestSize = 32;
/// The folder is measured each time that this part of its limit has been written.
constexpr int64_t kChecksPerLimit = 16;

/// A folder of Braze's own, so that clearing the cache cannot touch a file of the user's.
std::string entryFolder() { return options().cacheFolder + "/braze-entries"; }

void warnOfDisk(const std::exception& cause) {
  const std::string& folder = options().cacheFolder;
  warnOnce("cache " + folder,
           fmt::format("the cache in {} does not work, so kernels are compiled anew in each "
                       "process: {}",
                       folder, cause.what()));
}

bool isPrivate(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

void makePrivateFolder(const std::string& folder) {
  struct stat status {};
  if (lstat(folder.c_str(), &status) != 0) {
    fs::create_directories(options().cacheFolder);
    checkSystem(mkdir(folder.c_str(), S_IRWXU) == 0 || errno == EEXIST, "make its folder");
    checkSystem(lstat(folder.c_str(), &status) == 0, "find its folder");
  }
  check(S_ISDIR(status.st_mode) && isPrivate(status),
        "{} holds code that will run, but is not a folder that only this user may write", folder);
}

struct Entry {
  timespec used;
  int64_t bytes;
  std::string path;
};

std::vector<Entry> listEntries() {
  std::vector<Entry> entries;
  if (cachePath("").empty()) return entries;
  for (const auto& file : fs::directory_iterator(entryFolder())) {
    // Another process may remove a file at any time.
    if (struct stat status{}; lstat(file.path().c_str(), &status) == 0) {
      entries.push_back({status.st_mtim, status.st_size, file.path()});
    }
  }
  return entries;
}

/// Keeps the entries that were used last, and leaves room for the writes until the next check.
void trim() {
  std::vector<Entry> entries = listEntries();
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
    return std::tie(a.used.tv_sec, a.used.tv_nsec) > std::tie(b.used.tv_sec, b.used.tv_nsec);
  });
  int64_t room = options().cacheBytes - options().cacheBytes / kChecksPerLimit;
  for (const Entry& entry : entries) {
    room -= entry.bytes;
    if (room < 0) unlink(entry.path.c_str());
  }
}

/// The count starts at random, so that many short processes check as often as one long one.
bool isCheckDue(int64_t bytes) {
  static std::atomic<int64_t> written = std::random_device()();
  const int64_t period = options().cacheBytes / kChecksPerLimit + 1;
  const int64_t before = written.fetch_add(bytes);
  return before / period != (before + bytes) / period;
}

/// An entry is the digest of the rest, this, and the value.
std::string headerFor(std::string_view key) {
  return fmt::format("\nBraze {}\n{}\n{}", BRAZE_VERSION, key.size(), key);
}

}  // namespace

std::string digestOf(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string cachePath(const std::string& name) {
  if (options().cacheFolder.empty()) return "";
  try {
    makePrivateFolder(entryFolder());
    return entryFolder() + "/" + name;
  } catch (const std::runtime_error& error) {
    warnOfDisk(error);
    return "";
  }
}

std::optional<std::string> readCache(std::string_view key) {
  const std::string header = headerFor(key);
  const Descriptor file(
      open(cachePath(digestOf(header)).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status {};
  if (!file.isOpen() || fstat(file.number(), &status) != 0 || !S_ISREG(status.st_mode) ||
      !isPrivate(status) || status.st_size > options().cacheBytes) {
    return std::nullopt;
  }
  try {
    const std::string entry = file.readAll();
    const auto rest = std::string_view(entry).substr(std::min(kDigestSize, entry.size()));
    if (!rest.starts_with(header) || !entry.starts_with(digestOf(rest))) return std::nullopt;
    futimens(file.number(), nullptr);
    return std::string(rest.substr(header.size()));
  } catch (const Error& error) {
    warnOfDisk(error);
    return std::nullopt;
  }
}

void writeCache(std::string_view key, std::string_view value) {
  const std::string header = headerFor(key);
  const std::string rest = header + std::string(value);
  writeCacheFile(digestOf(header), digestOf(rest) + rest);
}

std::string writeCacheFile(const std::string& name, std::string_view bytes) {
  std::string path = cachePath(name);
  if (path.empty() || std::ssize(bytes) > options().cacheBytes) return "";
  try {
    writeFileAtomically(path, bytes);
    if (isCheckDue(std::ssize(bytes))) trim();
    return path;
  } catch (const std::runtime_error& error) {
    warnOfDisk(error);
    return "";
  }
}

CacheUsage cacheUsage() {
  CacheUsage usage{.folder = options().cacheFolder, .limitBytes = options().cacheBytes};
  for (const Entry& entry : listEntries()) {
    ++usage.entries;
    usage.bytes += entry.bytes;
  }
  return usage;
}

void clearCache() {
  for (const Entry& entry : listEntries()) unlink(entry.path.c_str());
}

}  // namespace braze
