#include "runtime/cuda/nvrtc.h"

#include <cuda.h>
#include <fmt/format.h>
#include <nvrtc.h>

#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "runtime/disk_cache.h"
#include "runtime/program.h"
#include "runtime/stats.h"
#include "runtime/system/parallel.h"
#include "runtime/system/shared_library.h"

namespace braze {
namespace {

std::vector<std::string> placesOfNvrtc() {
  if (const char* path = std::getenv("BRAZE_NVRTC")) return {path};
  // The bare name finds a copy that PyTorch has loaded, and then those on this file's run path.
  const std::string name = fmt::format("libnvrtc.so.{}", CUDA_VERSION / 1000);
  const char* toolkit = std::getenv("CUDA_HOME");
  return {name, fmt::format("{}/lib64/{}", toolkit != nullptr ? toolkit : "/usr/local/cuda", name)};
}

struct Nvrtc {
  SharedLibrary library{placesOfNvrtc()};

  BRAZE_IMPORT(nvrtcVersion);
  BRAZE_IMPORT(nvrtcGetErrorString);
  BRAZE_IMPORT(nvrtcGetNumSupportedArchs);
  BRAZE_IMPORT(nvrtcGetSupportedArchs);
  BRAZE_IMPORT(nvrtcCreateProgram);
  BRAZE_IMPORT(nvrtcDestroyProgram);
  BRAZE_IMPORT(nvrtcCompileProgram);
  BRAZE_IMPORT(nvrtcGetProgramLogSize);
  BRAZE_IMPORT(nvrtcGetProgramLog);
  BRAZE_IMPORT(nvrtcGetCUBINSize);
  BRAZE_IMPORT(nvrtcGetCUBIN);
  BRAZE_IMPORT(nvrtcGetPTXSize);
  BRAZE_IMPORT(nvrtcGetPTX);

  std::pair<int, int> version;
  std::vector<int> architectures;  ///< ascending
  std::string path = fileHolding(reinterpret_cast<const void*>(nvrtcVersion));
  /// NVRTC does not tell its patch level, but the size of its file shows it.
  uintmax_t fileBytes = std::filesystem::file_size(path);
  /// NVRTC opens this by its bare name, which finds PyTorch's copy only once that is loaded.
  std::optional<SharedLibrary> builtins;

  Nvrtc() {
    nvrtcVersion(&version.first, &version.second);
    check(version >= std::pair(12, 4), "{} is older than NVRTC 12.4", path);
    const auto name = fmt::format("libnvrtc-builtins.so.{}.{}", version.first, version.second);
    builtins.emplace(
        std::vector<std::string>{std::filesystem::path(path).replace_filename(name), name});
    int known = 0;
    nvrtcGetNumSupportedArchs(&known);
    architectures.resize(known);
    nvrtcGetSupportedArchs(architectures.data());
  }
};

const Nvrtc& nvrtc() {
  static const auto* const instance = new Nvrtc;
  return *instance;
}

std::vector<std::string> optionsFor(const KernelCode& code, int architecture, BinaryFormat format) {
  const bool forThisArchitectureOnly = code.source.find("wgmma") != std::string::npos;
  std::vector<std::string> options = {
      fmt::format("-arch={}_{}{}", format == BinaryFormat::Cubin ? "sm" : "compute", architecture,
                  forThisArchitectureOnly ? "a" : ""),
      "--std=c++17", "--minimal", "--fmad=false", "--ptxas-options=-v"};
  // Braze has its own cache, and NVRTC's would start the driver.
  if (nvrtc().version >= std::pair(12, 9)) options.emplace_back("--no-cache");
  return options;
}

/// The number that ptxas prints in front of `words`; 0 if it prints none.
int numberBefore(std::string_view log, std::string_view words) {
  const size_t end = log.find(words);
  int number = 0;
  if (end != std::string_view::npos) {
    std::from_chars(log.data() + log.rfind(' ', end - 1) + 1, log.data() + end, number);
  }
  return number;
}

class NvrtcProgram {
 public:
  explicit NvrtcProgram(const KernelCode& code) {
    const nvrtcResult result = api_.nvrtcCreateProgram(
        &program_, code.source.c_str(), (code.name + ".cu").c_str(), 0, nullptr, nullptr);
    check<InternalError>(result == NVRTC_SUCCESS, "{}", api_.nvrtcGetErrorString(result));
  }
  NvrtcProgram(const NvrtcProgram&) = delete;
  NvrtcProgram& operator=(const NvrtcProgram&) = delete;
  ~NvrtcProgram() { api_.nvrtcDestroyProgram(&program_); }

  CompiledKernel compile(const std::vector<std::string>& options, BinaryFormat format) {
    const auto words = mapped(options, [](const std::string& option) { return option.c_str(); });
    const nvrtcResult result = api_.nvrtcCompileProgram(program_, count(words), words.data());
    const std::string log = text(api_.nvrtcGetProgramLogSize, api_.nvrtcGetProgramLog);
    check<InternalError>(result == NVRTC_SUCCESS, "{}\n{}", api_.nvrtcGetErrorString(result), log);
    if (format == BinaryFormat::Ptx) return {text(api_.nvrtcGetPTXSize, api_.nvrtcGetPTX)};
    return {bytes(api_.nvrtcGetCUBINSize, api_.nvrtcGetCUBIN), numberBefore(log, " registers"),
            numberBefore(log, " bytes spill stores")};
  }

 private:
  using SizeGetter = nvrtcResult (*)(nvrtcProgram, size_t*);
  using Getter = nvrtcResult (*)(nvrtcProgram, char*);

  std::string bytes(SizeGetter getSize, Getter get) {
    size_t size = 0;
    getSize(program_, &size);
    std::string result(size, '\0');
    if (size > 0) get(program_, result.data());
    return result;
  }

  std::string text(SizeGetter getSize, Getter get) {
    std::string result = bytes(getSize, get);
    result.erase(result.find_last_not_of('\0') + 1);
    return result;
  }

  const Nvrtc& api_ = nvrtc();
  nvrtcProgram program_ = nullptr;
};

CompiledKernel compileOnThisThread(const KernelCode& code, int architecture, BinaryFormat format) {
  return NvrtcProgram(code).compile(optionsFor(code, architecture, format), format);
}

}  // namespace

CompiledKernel compileKernel(const KernelCode& code, int architecture, BinaryFormat format) {
  const auto compiled = std::make_shared<CompiledKernel>();
  runAbandonably([=] { *compiled = compileOnThisThread(code, architecture, format); });
  return std::move(*compiled);
}

std::string loadableBinary(const KernelCode& code, int architecture) {
  const std::vector<int>& known = nvrtc().architectures;
  const auto newer = std::upper_bound(known.begin(), known.end(), architecture);
  check(newer != known.begin(), "NVRTC {} cannot compile for sm_{}", nvrtcVersion(), architecture);
  const int target = *std::prev(newer);
  const BinaryFormat format = target == architecture ? BinaryFormat::Cubin : BinaryFormat::Ptx;

  const std::string key =
      fmt::format("NVRTC {} {} {}\n{}", nvrtcVersion(), nvrtc().fileBytes,
                  fmt::join(optionsFor(code, target, format), " "), code.source);
  if (auto stored = readCache(key)) {
    increment(Counter::DiskHits);
    return *std::move(stored);
  }
  std::string binary = compileKernel(code, target, format).binary;
  increment(Counter::Compiles);
  writeCache(key, binary);
  return binary;
}

std::string nvrtcVersion() {
  return fmt::format("{}.{}", nvrtc().version.first, nvrtc().version.second);
}

std::string nvrtcPath() { return nvrtc().path; }

void warmUpCompiler() {
  static std::once_flag once;
  std::call_once(once, [] {
    // A failure is dropped: the first real compile meets the same one, and reports it.
    runInBackground([] {
      const KernelCode code{"warm_up", R"(extern "C" __global__ void warm_up(float* x) {
        x[threadIdx.x] = expf(x[0]);
      })"};
      std::ignore = compileOnThisThread(code, nvrtc().architectures.front(), BinaryFormat::Cubin);
    });
  });
}

}  // namespace braze
