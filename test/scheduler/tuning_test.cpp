#include "scheduler/tuning.h"

#include <gtest/gtest.h>

#include <map>

#include "csrc/base/containers.h"

namespace braze {
namespace {

/// The strategy's name of each schedule is all that the measurer looks at.
Segmentation segmentation(const std::vector<std::vector<std::string>>& segments) {
  Segmentation result;
  for (const std::vector<std::string>& names : segments) {
    auto schedules = mapped(names, [](const std::string& name) -> Schedule {
      return Schedule(Fusion()).setStrategy(name);
    });
    result.plan.segments.push_back({schedules.front()});
    schedules.erase(schedules.begin());
    result.alternatives.push_back(std::move(schedules));
  }
  return result;
}

struct FakeMeasurer : Measurer {
  std::vector<Outcome> measure(const std::vector<Plan>& plans, Timing timing) override {
    return mapped(plans, [&](const Plan& plan) {
      Outcome outcome;
      for (const Segment& segment : plan.segments) {
        const std::string& name = segment.schedule.strategy();
        if (name == "broken" || (name == "flaky" && timing == Timing::Careful)) {
          outcome.kind = Outcome::Kind::WrongResult;
        }
        outcome.microseconds += name == "lucky" && timing == Timing::Rough ? 97 : times.at(name);
      }
      return outcome;
    });
  }

  const std::map<std::string, double> times = {{"broken", 1},   {"fast", 50},  {"flaky", 49},
                                               {"close", 99.5}, {"fair", 100}, {"lucky", 104},
                                               {"slow", 300}};
};

SearchResult searchIn(const std::vector<Segmentation>& space) {
  FakeMeasurer measurer;
  return search(space, measurer);
}

TEST(Search, TakesTheFastestThatPassesEachTime) {
  const SearchResult result = searchIn({segmentation({{"fair", "broken", "flaky", "fast"}})});
  EXPECT_EQ(result.winner, (Candidate{0, {3}}));
  EXPECT_TRUE(result.improved);
}

TEST(Search, KeepsTheFirstChoiceAgainstNoise) {
  const SearchResult result = searchIn({segmentation({{"fair", "close", "lucky"}})});
  EXPECT_EQ(result.winner, (Candidate{0, {0}}));
  EXPECT_FALSE(result.improved);
}

TEST(Search, TimesLosersOnlyRoughly) {
  const SearchResult result = searchIn({segmentation({{"fair", "slow", "fast"}})});
  const auto careful =
      filtered(result.trials, [](const Trial& trial) { return trial.timing == Timing::Careful; });
  EXPECT_EQ(mapped(careful, [](const Trial& trial) { return trial.candidate.ranks[0]; }),
            (std::vector{2, 0}));
}

TEST(Search, CombinesTheBestOfEachSegmentInAnySegmentation) {
  const SearchResult result =
      searchIn({segmentation({{"slow"}}), segmentation({{"slow", "fast"}, {"slow", "fair"}})});
  EXPECT_EQ(result.winner, (Candidate{1, {1, 1}}));
}

TEST(Search, VariesAKernelThatTwoSegmentationsShareOnlyOnce) {
  const SearchResult result = searchIn({segmentation({{"slow", "fair", "fast"}, {"slow"}}),
                                        segmentation({{"fair"}, {"slow", "fair", "fast"}})});
  EXPECT_EQ(result.winner, (Candidate{1, {0, 2}}));
  EXPECT_EQ(std::ranges::count(result.trials, Timing::Rough, &Trial::timing), 4);
}

TEST(Search, HasNoWinnerIfAllFail) {
  const SearchResult result = searchIn({segmentation({{"broken", "broken"}})});
  EXPECT_EQ(result.winner, std::nullopt);
  EXPECT_EQ(result.trials.size(), 2);
}

}  // namespace
}  // namespace braze
