#include <gtest/gtest.h>

#include "test/support/agreement.h"
#include "test/support/random_fusion.h"
#include "test/support/seeds.h"

namespace braze::test {
namespace {

TEST(RandomPlans, FirstChoicesAgreeWithTheReference) {
  std::vector<Case> cases;
  for (int seed = 0; seed < casesToDraw(80); ++seed) {
    Dice dice(seed);
    cases.push_back({"seed " + std::to_string(seed), randomFusion(dice, 7, /*overwrites=*/true)});
  }
  expectAgreement(cases);
}

TEST(RandomPlans, PlainFormsAndCandidatesAgreeWithTheReference) {
  std::vector<Case> cases;
  for (int seed = 0; seed < casesToDraw(50); ++seed) {
    Dice dice(1'000'000 + seed);
    const Fusion fusion = randomFusion(dice, 6, /*overwrites=*/true);
    Plan plan = dice.oneIn(5) ? plainPlan(fusion, deviceDescription())
                              : dice.among(candidatePlans(fusion, deviceDescription()));
    for (Segment& segment : plan.segments)
      segment.schedule =
          dice.among(candidateSchedules(segment.schedule.fusion(), deviceDescription()));
    cases.push_back({"seed " + std::to_string(seed), fusion, plan});
  }
  expectAgreement(cases);
}

}  // namespace
}  // namespace braze::test
