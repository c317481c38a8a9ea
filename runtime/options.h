#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace braze {

enum class TuneMode : uint8_t {
  OnRequest,  ///< stored winners are used, and only `tune` looks for more
  Auto,       ///< hot Programs are also tuned in the background
  Off,        ///< the cost model's first choice always runs
};

inline constexpr int kCallsBeforeAutoTuning = 256;

enum class ReplayMode : uint8_t {
  Auto,    ///< what has run a few times on a GPU becomes CUDA graphs
  Off,     ///< every step is launched by itself
  Always,  ///< for tests: from the second call, however short, and on the emulator too
};

/// Who computes the matrix products of PyTorch programs.
enum class ProductMode : uint8_t {
  Auto,    ///< Braze where it expects to win, and cuBLAS elsewhere
  Always,  ///< Braze
  Never,   ///< cuBLAS
};

struct Options {
  bool strict = false;                       ///< BRAZE_STRICT: an internal failure is an error
  TuneMode tune = TuneMode::OnRequest;       ///< BRAZE_TUNE
  ReplayMode replay = ReplayMode::Auto;      ///< BRAZE_REPLAY
  ProductMode products = ProductMode::Auto;  ///< BRAZE_MATMUL
  std::vector<std::string> dump;             ///< BRAZE_DUMP
  std::string cacheFolder;                   ///< BRAZE_CACHE_DIR; none if empty
  int64_t cacheBytes = int64_t{1} << 30;     ///< BRAZE_CACHE_MB
  bool tuneEmulator = false;                 ///< treat the emulator as a GPU, to test the tuner
};

/// These throw Error on a value that has no meaning.
[[nodiscard]] ReplayMode parseReplayMode(const std::string& text);
[[nodiscard]] Options optionsFromEnvironment();

/// Those of the environment when first asked for. They may be changed while no other thread is in
/// Braze.
[[nodiscard]] Options& options();

/// Prints `text()` to standard error if BRAZE_DUMP names `topic`: graph, ir, schedule, cuda,
/// ptx, tuning or replay.
void dump(std::string_view topic, const std::function<std::string()>& text);

}  // namespace braze
