#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "runtime/disk_cache.h"
#include "runtime/installation.h"
#include "runtime/stats.h"
#include "test/runtime/row_sums.h"
#include "test/support/processes.h"
#include "test/support/scoped.h"

namespace braze {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> entries() {
  std::vector<std::string> paths;
  for (const auto& file : fs::directory_iterator(cachePath(""))) paths.push_back(file.path());
  return paths;
}

TEST(DiskCache, MissesOnATornChangedOrForeignEntry) {
  const test::ScopedCache cache;
  writeCache("other", "value");
  const std::string foreign = readFile(entries().at(0));
  clearCache();
  writeCache("key", "value");
  const std::string path = entries().at(0);
  const std::string whole = readFile(path);
  const auto readAfter = [&](const std::string& bytes) {
    writeFileAtomically(path, bytes);
    return readCache("key");
  };
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= 1;
    EXPECT_EQ(readAfter(changed), std::nullopt);
    EXPECT_EQ(readAfter(whole.substr(0, at)), std::nullopt);
  }
  EXPECT_EQ(readAfter(foreign), std::nullopt);
  EXPECT_EQ(readAfter(whole), "value");
}

TEST(DiskCache, TrustsNothingThatOthersMayWrite) {
  const test::ScopedCache cache;
  const test::ScopedWarnings warnings;
  writeCache("key", "value");
  const std::string path = entries().at(0);
  const fs::path folder = fs::path(path).parent_path();
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);

  fs::permissions(path, fs::perms::others_write, fs::perm_options::add);
  EXPECT_EQ(readCache("key"), std::nullopt);
  writeCache("key", "value");
  fs::permissions(folder, fs::perms::group_write, fs::perm_options::add);
  EXPECT_EQ(readCache("key"), std::nullopt);
  EXPECT_THAT(warnings.messages, ElementsAre(HasSubstr("only this user may write")));
}

TEST(DiskCache, StaysWithinItsLimitAndKeepsWhatIsUsed) {
  const test::ScopedCache cache;
  options().cacheBytes = 400'000;
  writeCache("used", "value");
  for (int i = 0; i < 100; ++i) {
    writeCache(std::to_string(i), std::string(10'000, 'x'));
    EXPECT_LE(cacheUsage().bytes, options().cacheBytes);
    // The clock of a file system is coarse.
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    EXPECT_EQ(readCache("used"), "value");
  }
  EXPECT_EQ(readCache("0"), std::nullopt);
}

TEST(DiskCache, ClearsOnlyItsOwnFiles) {
  const test::ScopedCache cache;
  writeFileAtomically(cache.path() + "/notes", "mine");
  writeCache("key", "value");
  clearCache();
  EXPECT_EQ(cacheUsage().entries, 0);
  EXPECT_EQ(readFile(cache.path() + "/notes"), "mine");
}

TEST(DiskCache, WarnsOnceOfAFolderThatCannotBeMade) {
  const test::ScopedCache cache;
  const test::ScopedWarnings warnings;
  writeFileAtomically(cache.path() + "/file", "");
  options().cacheFolder += "/file/cache";
  for (const int factor : {21, 22}) {
    test::expectRowSums(Program(test::rowSums(factor), kEmulator), factor, kEmulator);
  }
  EXPECT_THAT(warnings.messages, ElementsAre(HasSubstr("does not work")));
}

TEST(DiskCache, WarnsOnceOfAFullDisk) {
  const test::ScopedCache cache;
  EXPECT_TRUE(test::succeeds(test::inFork([] {
    const test::ScopedWarnings warnings;
    const rlimit room{1 << 20, 1 << 20};
    std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &room);
    for (const char* key : {"one", "two"}) writeCache(key, std::string(2 << 20, 'x'));
    EXPECT_THAT(warnings.messages, ElementsAre(HasSubstr("cannot write")));
    EXPECT_EQ(cacheUsage().entries, 0);
  })));
}

void runPrograms() {
  for (const int factor : {31, 32}) {
    test::expectRowSums(Program(test::rowSums(factor), kEmulator), factor, kEmulator);
  }
}

/// Large values, so that a kill is likely to fall into a write.
void readAndWrite(int rounds) {
  for (int i = 0; i < rounds; ++i) {
    const std::string key(1, static_cast<char>('a' + i % 4));
    const std::string value(200'000, key[0]);
    EXPECT_TRUE(readCache(key).value_or(value) == value);
    writeCache(key, value);
  }
}

void damageAnEntry(std::mt19937& random) {
  const std::vector<std::string> paths = entries();
  if (paths.empty()) return;
  const std::string& path = paths[random() % paths.size()];
  std::error_code gone;
  if (random() % 2 == 0) return fs::resize_file(path, random() % 5000, gone);
  std::fstream(path).seekp(static_cast<int>(random() % 5000)) << "damage";
}

TEST(DiskCache, ServesSixteenProcessesWhileSomeAreKilledAndEntriesAreDamaged) {
  const test::ScopedCache cache;
  std::mt19937 random(1);
  std::vector<pid_t> users;
  for (int i = 0; i < 16; ++i) {
    users.push_back(test::inFork([] {
      readAndWrite(20);
      runPrograms();
      readAndWrite(20);
    }));
    const pid_t victim = test::inFork([] { readAndWrite(100'000); });
    std::this_thread::sleep_for(std::chrono::milliseconds(10 + random() % 40));
    kill(victim, SIGKILL);
    EXPECT_FALSE(test::succeeds(victim));
    for (int times = 0; times < 4; ++times) damageAnEntry(random);
  }
  for (const pid_t user : users) EXPECT_TRUE(test::succeeds(user));

  for (const std::string& path : entries()) fs::resize_file(path, fs::file_size(path) / 2);
  for (const int compiles : {2, 0}) {
    EXPECT_TRUE(test::succeeds(test::inFork([&] {
      const int64_t before = valueOf(Counter::Compiles);
      runPrograms();
      EXPECT_EQ(valueOf(Counter::Compiles) - before, compiles);
    })));
  }
}

struct FakeKernel : LoadedKernel {
  explicit FakeKernel(bool pinned) : pinned(pinned) {}
  bool prepare(const LaunchShape&) const override { return true; }
  bool launch(const LaunchShape&, void**, void*) const override { return true; }
  bool isPinned() const override { return pinned; }

  bool pinned;
};

TEST(KernelCache, DropsTheOldestOfThoseThatNothingNeeds) {
  KernelCache cache(4);
  std::string built;
  const auto get = [&](char name) {
    const KernelCode code{.source = {name}};
    return cache.get({&code, &code}, [&](const KernelCodes& missing) {
      built.append(missing.size(), name);
      return std::vector<BuiltKernel>{{std::make_shared<FakeKernel>(name == 'p')}};
    });
  };
  const auto held = get('h');
  for (const char name : std::string("pabacahpb")) get(name);
  EXPECT_EQ(built, "hpabcb");
}

}  // namespace
}  // namespace braze
