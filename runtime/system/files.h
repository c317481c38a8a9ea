#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace braze {

/// Owns a file descriptor; -1 is none.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] bool isOpen() const { return number_ >= 0; }

  /// All that is left to read. Throws Error if that is more than `limit` bytes.
  [[nodiscard]] std::string readAll(int64_t limit = INT64_MAX) const;
  /// Whether one of poll's `events` comes within `patience`. The wait can be interrupted.
  [[nodiscard]] bool await(short events, std::chrono::milliseconds patience) const;
  void writeAll(std::string_view bytes) const;

 private:
  int number_;
};

/// Throws Error, with the system's reason, unless the system call that did `what` succeeded.
void checkSystem(bool succeeded, std::string_view what);

[[nodiscard]] std::string readFile(const std::string& path, int64_t limit = INT64_MAX);
/// The file appears whole or not at all, and only its owner may read it.
void writeFileAtomically(const std::string& path, std::string_view bytes);

/// Waits until no other process holds the lock on the file `path`, which is made if need be. Locks
/// nothing if it cannot be.
class FileLock {
 public:
  explicit FileLock(const std::string& path);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

 private:
  Descriptor file_;
};

/// A new private folder, removed with all that is in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace braze
