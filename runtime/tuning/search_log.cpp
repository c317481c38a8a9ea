#include "runtime/tuning/search_log.h"

#include <fmt/format.h>

#include <array>

#include "csrc/base/containers.h"

namespace braze {
namespace {

std::string describeInputs(const Fusion& fusion) {
  std::string text = "inputs";
  for (int i = 0; i < count(fusion.inputs()); ++i) {
    const TensorLayout layout = fusion.inputLayout(i);
    text += fmt::format(" {}[{}]", nameOf(layout.dtype), fmt::join(layout.sizes, ","));
  }
  return text;
}

/// As in `r.tx256`: reduced, on ThreadX, 256 times.
std::string describe(const LoopAxis& loop) {
  constexpr std::array<std::string_view, 10> kTypes = {"s",  "u", "v",  "tx", "ty",
                                                       "tz", "c", "bx", "by", "bz"};
  return fmt::format("{}{}{}", loop.reduced ? "r." : "", kTypes[static_cast<size_t>(loop.parallel)],
                     loop.extent.value());
}

/// Each different loop nest that is spread over threads, and the settings.
std::string summaryOf(const Schedule& schedule) {
  std::vector<std::string> parts;
  for (TensorId tensor = 0; tensor < schedule.tensors(); ++tensor) {
    const Stage& stage = schedule.stage(tensor);
    const std::vector<LoopAxis> loops = pick(schedule.axes(), stage.loops);
    if (!anyOf(loops, [](const LoopAxis& loop) { return isParallel(loop.parallel); })) continue;
    addUnique(parts, fmt::format("{}[{}]", stage.memory == MemoryType::Shared ? "shared" : "",
                                 fmt::join(mapped(loops, describe), " ")));
  }
  if (const int blocks = schedule.residentBlocks(); blocks > 1) {
    parts.push_back(fmt::format("resident={}", blocks));
  }
  if (schedule.keepsPacked()) parts.emplace_back("packed");
  if (schedule.isSpecialized()) parts.emplace_back("specialized");
  return fmt::format("{}", fmt::join(parts, " "));
}

std::string nameOf(const Candidate& candidate) {
  return fmt::format("plan {} ranks {}", candidate.segmentation, fmt::join(candidate.ranks, ","));
}

std::string describeOutcome(const Outcome& outcome) {
  constexpr size_t kLongestDetail = 300;
  if (outcome.passed()) return fmt::format("{:.2f} us", outcome.microseconds);
  std::string detail = outcome.detail.substr(0, kLongestDetail);
  std::replace(detail.begin(), detail.end(), '\n', ' ');
  return fmt::format("{} ({})", nameOf(outcome.kind), detail);
}

/// The kernels that the trial changes, or all if it changes none.
std::string describeKernels(const Trial& trial, const std::vector<Segmentation>& space) {
  const std::vector<int>& ranks = trial.candidate.ranks;
  const bool changesNone = allOf(ranks, [](int rank) { return rank == 0; });
  const Plan plan = planOf(trial.candidate, space);
  std::string text;
  for (size_t i = 0; i < plan.segments.size(); ++i) {
    if (!changesNone && ranks[i] == 0) continue;
    text += " | ";
    if (i < trial.outcome.kernels.size()) {
      const KernelFacts& facts = trial.outcome.kernels[i];
      text += fmt::format("{} {}x{} shared={} registers={} local={} ", facts.name, facts.blocks,
                          facts.threads, facts.sharedBytes, facts.registers, facts.localBytes);
    }
    text += summaryOf(plan.segments[i].schedule);
  }
  return text;
}

}  // namespace

std::string describeSearch(const Fusion& concrete, const std::vector<Segmentation>& space,
                           const SearchResult& result) {
  std::string text = describeInputs(concrete);
  for (const Trial& trial : result.trials) {
    text += fmt::format("\n  {} {}: {}{}", trial.timing == Timing::Rough ? "rough" : "careful",
                        nameOf(trial.candidate), describeOutcome(trial.outcome),
                        describeKernels(trial, space));
  }
  return text + "\n  winner: " + (result.winner ? nameOf(*result.winner) : "none");
}

}  // namespace braze
