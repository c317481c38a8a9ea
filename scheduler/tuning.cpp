#include "scheduler/tuning.h"

#include <algorithm>
#include <array>
#include <limits>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "scheduler/block_order.h"

namespace braze {
namespace {

constexpr size_t kMostRoughTrials = 80;
constexpr size_t kMostFinalists = 4;
/// A rough time is not wrong by more than this.
constexpr double kRoughMargin = 1.06;
/// A gain smaller than this is noise.
constexpr double kLeastGain = 1.01;
/// A launch costs the host time too, which a timed graph does not show.
constexpr double kMicrosecondsPerLaunch = 0.3;
constexpr double kNever = std::numeric_limits<double>::infinity();

double costOf(const Trial& trial) {
  if (!trial.outcome.passed()) return kNever;
  return trial.outcome.microseconds + kMicrosecondsPerLaunch * count(trial.candidate.ranks);
}

std::vector<Trial> cheapestFirst(std::vector<Trial> trials) {
  std::erase_if(trials, [](const Trial& trial) { return !trial.outcome.passed(); });
  std::stable_sort(trials.begin(), trials.end(),
                   [](const Trial& a, const Trial& b) { return costOf(a) < costOf(b); });
  return trials;
}

Candidate unchanged(const std::vector<Segmentation>& space, int segmentation) {
  return {segmentation, std::vector<int>(space[segmentation].alternatives.size())};
}

/// One segment of one segmentation.
struct Site {
  int segmentation;
  int segment;

  bool operator==(const Site&) const = default;
};

/// Segmentations share many of their kernels. Each is varied only where it first appears.
Site firstSiteOf(Site site, const std::vector<Segmentation>& space) {
  const auto choicesAt = [&](Site at) -> const std::vector<Schedule>& {
    return space[at.segmentation].alternatives[at.segment];
  };
  const auto isSame = [](const Schedule& a, const Schedule& b) {
    return a.strategy() == b.strategy() && a.steps() == b.steps() && a.fusion() == b.fusion();
  };
  for (Site other{0, 0}; other.segmentation < site.segmentation; ++other.segmentation) {
    for (other.segment = 0; other.segment < count(space[other.segmentation].alternatives);
         ++other.segment) {
      if (std::ranges::equal(choicesAt(other), choicesAt(site), isSame)) return other;
    }
  }
  return site;
}

/// In the cost model's order, so that the limit cuts off the same share of each segment's least
/// likely.
std::vector<Candidate> singleChanges(const std::vector<Segmentation>& space) {
  std::vector<std::pair<double, Candidate>> ranked;
  for (int segmentation = 0; segmentation < count(space); ++segmentation) {
    const Candidate base = unchanged(space, segmentation);
    ranked.emplace_back(0, base);
    for (int segment = 0; segment < count(base.ranks); ++segment) {
      const Site site{segmentation, segment};
      const int choices = count(space[segmentation].alternatives[segment]);
      if (firstSiteOf(site, space) != site) continue;
      for (int rank = 1; rank <= choices; ++rank)
        ranked.emplace_back(real(rank) / choices, base).second.ranks[segment] = rank;
    }
  }
  std::stable_sort(ranked.begin(), ranked.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
  ranked.resize(std::min(ranked.size(), kMostRoughTrials));
  return mapped(ranked, [](const auto& entry) { return entry.second; });
}

/// All the best changes of one segmentation at once, and the cost to be expected of that.
std::pair<Candidate, double> bestMix(int segmentation, const std::vector<Segmentation>& space,
                                     const std::vector<Trial>& sorted) {
  const auto baseOf = [&](int which) {
    return std::ranges::find(sorted, unchanged(space, which), &Trial::candidate);
  };
  Candidate mix = unchanged(space, segmentation);
  if (baseOf(segmentation) == sorted.end()) return {mix, kNever};
  double cost = costOf(*baseOf(segmentation));
  for (int segment = 0; segment < count(mix.ranks); ++segment) {
    const Site site = firstSiteOf({segmentation, segment}, space);
    const auto base = baseOf(site.segmentation);
    const auto best = std::find_if(sorted.begin(), base, [&](const Trial& trial) {
      return trial.candidate.segmentation == site.segmentation &&
             trial.candidate.ranks[site.segment] != 0;
    });
    if (best == base || base == sorted.end()) continue;
    mix.ranks[segment] = best->candidate.ranks[site.segment];
    cost -= costOf(*base) - costOf(*best);
  }
  return {mix, cost};
}

std::vector<Candidate> finalists(const std::vector<Segmentation>& space,
                                 const std::vector<Trial>& rough) {
  const std::vector<Trial> sorted = cheapestFirst(rough);
  std::vector<Candidate> chosen;
  if (sorted.empty()) return chosen;
  const double limit = costOf(sorted.front()) * kRoughMargin;
  for (const Trial& trial : sorted) {
    const bool promising = chosen.size() < kMostFinalists && costOf(trial) <= limit;
    if (promising || trial.candidate == rough.front().candidate) chosen.push_back(trial.candidate);
  }
  for (int segmentation = 0; segmentation < count(space); ++segmentation) {
    const auto [mix, cost] = bestMix(segmentation, space, sorted);
    if (cost <= limit) addUnique(chosen, mix);
  }
  return chosen;
}

std::vector<Trial> attempt(const std::vector<Candidate>& candidates, Timing timing,
                           const std::vector<Segmentation>& space, Measurer& measurer) {
  std::vector<Trial> trials;
  if (candidates.empty()) return trials;
  const auto plans = mapped(candidates, [&](const Candidate& c) { return planOf(c, space); });
  for (Outcome& outcome : measurer.measure(plans, timing)) {
    trials.push_back({candidates[trials.size()], timing, std::move(outcome)});
  }
  return trials;
}

}  // namespace

std::string_view nameOf(Outcome::Kind kind) {
  constexpr std::array<std::string_view, 8> kNames = {
      "passed",  "unfit", "compile failed", "launch failed",
      "crashed", "hung",  "stray write",    "wrong result"};
  return kNames[static_cast<size_t>(kind)];
}

Plan planOf(const Candidate& candidate, const std::vector<Segmentation>& space) {
  const Segmentation& segmentation = space[candidate.segmentation];
  Plan plan = segmentation.plan;
  for (size_t segment = 0; segment < plan.segments.size(); ++segment) {
    const int rank = candidate.ranks[segment];
    if (rank > 0) plan.segments[segment].schedule = segmentation.alternatives[segment][rank - 1];
  }
  return alternateBlockOrder(std::move(plan));
}

SearchResult search(const std::vector<Segmentation>& space, Measurer& measurer) {
  SearchResult result{.trials = attempt(singleChanges(space), Timing::Rough, space, measurer)};
  const std::vector<Trial> careful =
      attempt(finalists(space, result.trials), Timing::Careful, space, measurer);
  append(result.trials, careful);

  const std::vector<Trial> sorted = cheapestFirst(careful);
  for (const Trial& trial : sorted) {
    const bool stays = trial.candidate == unchanged(space, 0) &&
                       costOf(trial) <= costOf(sorted.front()) * kLeastGain;
    if (!result.winner || stays) result.winner = trial.candidate;
  }
  result.improved = result.winner && *result.winner != unchanged(space, 0);
  return result;
}

}  // namespace braze
