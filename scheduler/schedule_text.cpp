// A Schedule as a list of steps: applying, printing and parsing them.
#include <charconv>
#include <limits>
#include <sstream>
#include <utility>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "scheduler/schedule.h"

namespace braze {
namespace {

constexpr size_t kMaxTextBytes = size_t{1} << 20;

/// The words that stand for the last argument of a primitive, where that is an enumerator.
std::vector<std::string_view> wordsFor(std::string_view primitive) {
  if (primitive == "setMemoryType") return {"Local", "Shared"};
  if (primitive == "useTensorCores") return {"None", "Warp", "Warpgroup"};
  std::vector<std::string_view> words;
  for (int i = 0; primitive == "parallelize" && i <= static_cast<int>(ParallelType::BlockZ); ++i) {
    words.push_back(nameOf(static_cast<ParallelType>(i)));
  }
  return words;
}

int64_t parseArgument(std::string_view word, const std::vector<std::string_view>& words) {
  if (contains(words, word)) return positionOf(words, word);
  if (word.starts_with('T')) word.remove_prefix(1);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
  check(error == std::errc() && end == word.end(), "a schedule's argument is not a number");
  return value;
}

}  // namespace

Schedule& Schedule::apply(const ScheduleStep& step) {
  const auto is = [&](std::string_view name, int arguments) {
    return step.primitive == name && count(step.arguments) == arguments;
  };
  const auto small = [&](int i, int64_t limit = std::numeric_limits<int>::max()) {
    const int64_t value = step.arguments[i];
    check<ScheduleError>(value >= -limit && value <= limit, "{} is out of range", value);
    return static_cast<int>(value);
  };
  constexpr int kLastEnumerator = 100;
  if (is("split", 3)) return split(small(0), small(1), step.arguments[2]);
  if (is("splitOuter", 3)) return splitOuter(small(0), small(1), step.arguments[2]);
  if (is("merge", 2)) return merge(small(0), small(1));
  if (is("peel", 3)) return peel(small(0), small(1), small(2));
  if (is("parallelize", 3)) {
    return parallelize(small(0), small(1), static_cast<ParallelType>(small(2, kLastEnumerator)));
  }
  if (is("computeAt", 2)) return computeAt(small(0), small(1));
  if (is("setMemoryType", 2)) {
    return setMemoryType(small(0), static_cast<MemoryType>(small(1, kLastEnumerator)));
  }
  if (is("circularBuffer", 2)) return circularBuffer(small(0), small(1));
  if (is("useTensorCores", 3)) {
    return useTensorCores(small(0), small(1), static_cast<TensorCores>(small(2, kLastEnumerator)));
  }
  if (is("specialize", 0)) return specialize();
  if (is("specialize", 2)) return specialize(small(0), small(1));
  if (is("setResidentBlocks", 1)) return setResidentBlocks(small(0));
  if (is("keepPacked", 0)) return keepPacked();
  if (is("reverseBlocks", 0)) return reverseBlocks();
  if (is("stash", 1)) return stash(small(0));

  check<ScheduleError>(!step.arguments.empty(), "a step is unknown, or lacks arguments");
  std::vector<int> axes;
  for (int i = 1; i < count(step.arguments); ++i) axes.push_back(small(i));
  if (step.primitive == "reorder") return reorder(small(0), axes);
  if (step.primitive == "rFactor") {
    rFactor(small(0), axes);
  } else if (is("cacheAfter", 1)) {
    cacheAfter(small(0));
  } else {
    check<ScheduleError>(is("cacheBefore", 1), "a step is unknown, or has the wrong arguments");
    cacheBefore(small(0));
  }
  return *this;
}

std::string toString(const Schedule& schedule) {
  std::string text = fmt::format("strategy {}\n", schedule.strategy());
  for (const ScheduleStep& step : schedule.steps()) {
    const std::vector<std::string_view> words = wordsFor(step.primitive);
    text += step.primitive;
    for (int i = 0; i < count(step.arguments); ++i) {
      const bool isTensor =
          i == 0 && step.primitive != "setResidentBlocks" && step.primitive != "stash";
      const bool isWord = !words.empty() && i + 1 == count(step.arguments);
      text += isWord ? fmt::format(" {}", words[step.arguments[i]])
                     : fmt::format(" {}{}", isTensor ? "T" : "", step.arguments[i]);
    }
    text += '\n';
  }
  return text;
}

Schedule parseSchedule(Fusion fusion, std::string_view text) {
  check(text.size() <= kMaxTextBytes, "a schedule has at most {} bytes", kMaxTextBytes);
  Schedule schedule(std::move(fusion));
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    ScheduleStep step;
    if (!(words >> step.primitive)) continue;
    std::string word;
    if (step.primitive == "strategy") {
      words >> word;
      schedule.setStrategy(word);
      continue;
    }
    while (words >> word) step.arguments.push_back(parseArgument(word, wordsFor(step.primitive)));
    schedule.apply(step);
  }
  return schedule;
}

Schedule replay(const Schedule& schedule, Fusion fusion) {
  Schedule result(std::move(fusion));
  result.setStrategy(schedule.strategy());
  for (const ScheduleStep& step : schedule.steps()) result.apply(step);
  return result;
}

}  // namespace braze
