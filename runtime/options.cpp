#include "runtime/options.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cstdlib>
#include <sstream>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"

namespace braze {
namespace {

constexpr std::array<std::string_view, 7> kDumpTopics = {"graph", "ir",     "schedule", "cuda",
                                                         "ptx",   "tuning", "replay"};

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool parseStrict(const std::string& text) {
  check(text.empty() || text == "0" || text == "1", "BRAZE_STRICT is '{}', not 0 or 1", text);
  return text == "1";
}

TuneMode parseTuneMode(const std::string& text) {
  if (text.empty()) return TuneMode::OnRequest;
  check(text == "auto" || text == "off", "BRAZE_TUNE is '{}', not auto or off", text);
  return text == "auto" ? TuneMode::Auto : TuneMode::Off;
}

ProductMode parseProductMode(const std::string& text) {
  if (text.empty() || text == "auto") return ProductMode::Auto;
  check(text == "always" || text == "never", "BRAZE_MATMUL is '{}', not auto, always or never",
        text);
  return text == "always" ? ProductMode::Always : ProductMode::Never;
}

std::vector<std::string> parseTopics(const std::string& text) {
  std::vector<std::string> topics;
  std::istringstream list(text);
  for (std::string topic; std::getline(list, topic, ',');) {
    check(contains(kDumpTopics, topic), "BRAZE_DUMP names '{}'; the topics are {}", topic,
          fmt::join(kDumpTopics, ", "));
    topics.push_back(topic);
  }
  return topics;
}

int64_t parseMegabytes(const std::string& text) {
  uint32_t megabytes = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), megabytes);
  check(error == std::errc() && *end == '\0', "BRAZE_CACHE_MB is '{}', not a whole number", text);
  return int64_t{megabytes} << 20;
}

std::string cacheFolder() {
  if (auto folder = variable("BRAZE_CACHE_DIR"); !folder.empty()) return folder;
  if (auto caches = variable("XDG_CACHE_HOME"); !caches.empty()) return caches + "/braze/kernels";
  if (auto home = variable("HOME"); !home.empty()) return home + "/.cache/braze/kernels";
  return "";
}

}  // namespace

ReplayMode parseReplayMode(const std::string& text) {
  if (text.empty() || text == "auto") return ReplayMode::Auto;
  check(text == "off" || text == "always", "BRAZE_REPLAY is '{}', not auto, off or always", text);
  return text == "off" ? ReplayMode::Off : ReplayMode::Always;
}

Options optionsFromEnvironment() {
  Options result{.strict = parseStrict(variable("BRAZE_STRICT")),
                 .tune = parseTuneMode(variable("BRAZE_TUNE")),
                 .replay = parseReplayMode(variable("BRAZE_REPLAY")),
                 .products = parseProductMode(variable("BRAZE_MATMUL")),
                 .dump = parseTopics(variable("BRAZE_DUMP")),
                 .cacheFolder = cacheFolder()};
  if (auto size = variable("BRAZE_CACHE_MB"); !size.empty()) {
    result.cacheBytes = parseMegabytes(size);
  }
  return result;
}

Options& options() {
  // Never destroyed: background threads may outlive static destructors.
  static auto* const current = new Options(optionsFromEnvironment());
  return *current;
}

void dump(std::string_view topic, const std::function<std::string()>& text) {
  if (contains(options().dump, topic)) fmt::print(stderr, "[braze {}] {}\n", topic, text());
}

}  // namespace braze
