#include "runtime/system/files.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "csrc/base/check.h"
#include "csrc/base/interrupt.h"

namespace braze {

void checkSystem(bool succeeded, std::string_view what) {
  if (!succeeded) fail("cannot {}: {}", what, std::generic_category().message(errno));
}

Descriptor::~Descriptor() {
  if (isOpen()) close(number_);
}

std::string Descriptor::readAll(int64_t limit) const {
  std::string bytes;
  std::array<char, 16384> chunk;
  while (true) {
    std::ignore = await(POLLIN, std::chrono::hours(24));
    const ssize_t got = TEMP_FAILURE_RETRY(read(number_, chunk.data(), chunk.size()));
    checkSystem(got >= 0, "read");
    if (got == 0) return bytes;
    bytes.append(chunk.data(), got);
    check(std::ssize(bytes) <= limit, "the file has more than {} bytes", limit);
  }
}

bool Descriptor::await(short events, std::chrono::milliseconds patience) const {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + patience;
  pollfd watched{number_, events, 0};
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    const auto slice = std::clamp(left, {}, kInterruptPeriod);
    if (TEMP_FAILURE_RETRY(poll(&watched, 1, static_cast<int>(slice.count()))) > 0) return true;
    if (slice >= left) return false;
    checkInterrupt();
  }
}

void Descriptor::writeAll(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(number_, bytes.data(), bytes.size()));
    checkSystem(written >= 0, "write");
    bytes.remove_prefix(written);
  }
}

std::string readFile(const std::string& path, int64_t limit) {
  const std::string what = "open " + path;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  checkSystem(file.isOpen(), what);
  return file.readAll(limit);
}

void writeFileAtomically(const std::string& path, std::string_view bytes) {
  std::string draft = path + ".XXXXXX";
  const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
  checkSystem(file.isOpen(), "make a file");
  try {
    file.writeAll(bytes);
    checkSystem(rename(draft.c_str(), path.c_str()) == 0, "rename a file");
  } catch (const Error&) {
    unlink(draft.c_str());
    throw;
  }
}

FileLock::FileLock(const std::string& path)
    : file_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)) {
  while (flock(file_.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    checkInterrupt();
    std::this_thread::sleep_for(kInterruptPeriod);
  }
}

// Closing would not do, since a forked child may hold a copy of the descriptor.
FileLock::~FileLock() { flock(file_.number(), LOCK_UN); }

TemporaryFolder::TemporaryFolder()
    : path_(std::filesystem::temp_directory_path() / "braze-XXXXXX") {
  checkSystem(mkdtemp(path_.data()) != nullptr, "make a temporary folder");
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace braze
