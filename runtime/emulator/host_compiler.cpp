#include "runtime/emulator/host_compiler.h"

#include <fmt/format.h>

#include <cstdlib>
#include <span>
#include <unordered_map>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "csrc/base/error.h"
#include "runtime/disk_cache.h"
#include "runtime/emulator/grid.h"
#include "runtime/stats.h"
#include "runtime/system/parallel.h"
#include "runtime/system/process.h"

namespace braze {

std::string_view emulatorPreludeText();

namespace {

constexpr int64_t kLeastKernelsPerLibrary = 8;
constexpr int64_t kMostKernelsPerLibrary = 48;

std::vector<std::string> compileCommand() {
  const char* chosen = std::getenv("BRAZE_CXX");
  return {chosen != nullptr ? chosen : "c++",
          // The arithmetic of CUDA, as Braze compiles it.
          "-std=c++17", "-ffp-contract=off", "-fwrapv", "-fno-strict-aliasing",
          // As little work as possible. libm's functions are found in this process.
          "-O0", "-w", "-pipe", "-nostdinc", "-nostdlib", "-fno-exceptions", "-fno-rtti",
          "-fno-asynchronous-unwind-tables", "-fno-stack-protector", "-fvisibility=hidden", "-fPIC",
          "-shared", "-s"};
}

/// The cache holds each library, and for each kernel the digest of its library.
std::string keyOf(const KernelCode& code) {
  static const auto* const toolchain = new std::string(
      digestOf(fmt::format("{}\n{}\n{}", hostCompilerVersion(), fmt::join(compileCommand(), " "),
                           emulatorPreludeText())));
  return fmt::format("host kernel {}\n{}", *toolchain, code.source);
}

std::string libraryKey(const std::string& digest) { return "host library " + digest; }
std::string entryName(const KernelCode& code) { return "run_" + digestOf(code.source); }

/// A kernel has C linkage, so that its namespace does not tell it from others of the same name.
std::string wrapped(const KernelCode& code) {
  std::vector<std::string> arguments;
  for (const int bytes : code.parameterBytes) {
    arguments.push_back(fmt::format("::emulator::Argument<{}>{{a[{}]}}", bytes, arguments.size()));
  }
  return fmt::format(
      "namespace of_{0} {{\n#define {1} kernel_{0}\n#line 1 \"{1}.cu\"\n{2}\n"
      "BRAZE_EXPORT void {0}(void** a) {{ kernel_{0}({3}); }}\n#undef {1}\n}}\n",
      entryName(code), code.name, code.source, fmt::join(arguments, ", "));
}

std::shared_ptr<SharedLibrary> openLibrary(const std::string& path) {
  auto library = std::make_shared<SharedLibrary>(std::vector{path});
  library->find<void (*)(emulator::Interface*)>("connectEmulator")(&emulatorInterface());
  return library;
}

/// The library is loaded from a private copy of the bytes whose checksum was right.
std::shared_ptr<SharedLibrary> storedLibrary(const std::string& digest) {
  const auto bytes = readCache(libraryKey(digest));
  if (!bytes) return nullptr;
  const TemporaryFolder folder;
  const std::string path = fmt::format("{}/{}.so", folder.path(), digest);
  writeFileAtomically(path, *bytes);
  return openLibrary(path);
}

struct Task {
  const KernelCode* code;
  HostFunction* result;

  void takeFrom(const std::shared_ptr<SharedLibrary>& library) const {
    *result = {library, library->find<emulator::Entry>(entryName(*code))};
  }
};

void compileTogether(std::span<const Task> tasks) {
  std::string text(emulatorPreludeText());
  for (const Task& task : tasks) text += wrapped(*task.code);
  const TemporaryFolder folder;
  const std::string source = folder.path() + "/kernels.cpp";
  const std::string path = fmt::format("{}/{}.so", folder.path(), digestOf(text));
  writeFileAtomically(source, text);
  std::vector<std::string> command = compileCommand();
  append(command, std::vector<std::string>{source, "-o", path, "-lgcc"});
  runCommand(command);

  const auto library = openLibrary(path);
  const std::string bytes = readFile(path);
  const std::string digest = digestOf(bytes);
  writeCache(libraryKey(digest), bytes);
  for (const Task& task : tasks) {
    task.takeFrom(library);
    writeCache(keyOf(*task.code), digest);
  }
  increment(Counter::Compiles, std::ssize(tasks));
}

/// Finds the kernels that do not compile by halving.
void compileOrBlame(std::span<const Task> tasks) {
  try {
    compileTogether(tasks);
  } catch (const Error& error) {
    if (tasks.size() == 1) {
      *tasks[0].result = {.error = error.what()};
      return;
    }
    compileOrBlame(tasks.first(tasks.size() / 2));
    compileOrBlame(tasks.subspan(tasks.size() / 2));
  }
}

}  // namespace

std::vector<HostFunction> compileForHost(const KernelCodes& codes) {
  std::vector<HostFunction> results(codes.size());
  std::vector<Task> missing;
  std::unordered_map<std::string, std::shared_ptr<SharedLibrary>> libraries;
  for (size_t i = 0; i < codes.size(); ++i) {
    const Task task{codes[i], &results[i]};
    const auto digest = readCache(keyOf(*task.code));
    if (digest && !libraries.contains(*digest)) libraries[*digest] = storedLibrary(*digest);
    if (digest && libraries[*digest]) {
      task.takeFrom(libraries[*digest]);
      increment(Counter::DiskHits);
    } else {
      missing.push_back(task);
    }
  }

  const int64_t total = std::ssize(missing);
  const int64_t each =
      std::clamp(ceilDiv(total, processorCount()), kLeastKernelsPerLibrary, kMostKernelsPerLibrary);
  parallelFor(static_cast<int>(ceilDiv(total, each)), [&](int part) {
    compileOrBlame(std::span(missing).subspan(part * each, std::min(each, total - part * each)));
  });
  return results;
}

const std::string& hostCompilerVersion() {
  static const auto* const version = [] {
    const std::string text = runCommand({compileCommand()[0], "--version"});
    return new std::string(text.substr(0, text.find('\n')));
  }();
  return *version;
}

}  // namespace braze
