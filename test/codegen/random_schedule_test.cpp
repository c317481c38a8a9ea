#include <gmock/gmock.h>

#include <set>

#include "codegen/generate.h"
#include "csrc/base/containers.h"
#include "csrc/base/error.h"
#include "test/support/agreement.h"
#include "test/support/random_fusion.h"
#include "test/support/seeds.h"

namespace braze::test {
namespace {

using enum ParallelType;

/// Applies primitives blindly. Whatever the Schedule and the code generator accept must be right.
class RandomScheduler {
 public:
  RandomScheduler(Dice& dice, const Fusion& fusion) : dice_(dice), schedule_(fusion) {}

  Schedule run() && {
    const Fusion& fusion = schedule_.fusion();
    for (const Output& output : fusion.outputs()) transform(output.value, /*reduced=*/false);
    for (TensorId id = 0; id < fusion.size(); ++id) {
      if (fusion[id].is<op::Reduce>()) scheduleReduction(id);
    }
    const TensorId any = dice_.below(fusion.size());
    if (dice_.oneIn(3) && fusion[any].rank() > 0) share(schedule_.cacheAfter(any));
    if (dice_.oneIn(5)) share(schedule_.cacheBefore(fusion.outputs()[0].value));
    if (dice_.oneIn(3)) schedule_.computeAt(schedule_.cacheAfter(dice_.below(fusion.size())));
    if (dice_.oneIn(4)) schedule_.keepPacked();
    if (dice_.oneIn(4)) schedule_.specialize();
    if (dice_.oneIn(8)) schedule_.setResidentBlocks(1);
    if (dice_.oneIn(4) && deviceDescription().copiesAsynchronously())
      schedule_.stash(1 + dice_.below(3));
    if (dice_.oneIn(3)) schedule_.reverseBlocks();
    return std::move(schedule_);
  }

 private:
  std::vector<int> loops(TensorId tensor, bool reduced) const {
    const std::vector<int>& all = schedule_.stage(tensor).loops;
    return filtered(positions(all),
                    [&](int at) { return schedule_.axes()[all[at]].reduced == reduced; });
  }

  template <class Step>
  static void attempt(Step step) {
    try {
      step();
    } catch (const ScheduleError&) {  // NOLINT(bugprone-empty-catch): the step is left out
    }
  }

  void reshapeLoops(TensorId tensor, bool reduced) {
    for (int steps = dice_.below(5); steps > 0 && !loops(tensor, reduced).empty(); --steps) {
      const int axis = dice_.among(loops(tensor, reduced));
      const int factor = dice_.among<int>({2, 2, 3, 4, 4, 5, 8, 32});
      switch (dice_.below(6)) {
        case 0: attempt([&] { schedule_.splitOuter(tensor, axis, factor); }); break;
        case 1:
          schedule_.reorder(tensor, dice_.permutation(count(schedule_.stage(tensor).loops)));
          break;
        case 2:
        case 3: attempt([&] { schedule_.merge(tensor, axis); }); break;
        default: attempt([&] { schedule_.split(tensor, axis, factor); });
      }
    }
  }

  void parallelize(TensorId tensor, int axis, const std::vector<ParallelType>& types) {
    const ParallelType type = dice_.among(types);
    const int64_t extent = schedule_.axes()[schedule_.stage(tensor).loops[axis]].extent.value();
    if (isRegisterTile(type) && extent > 8) return;
    attempt([&] { schedule_.parallelize(tensor, axis, type); });
  }

  void transform(TensorId tensor, bool reduced) {
    if (dice_.oneIn(6) && !loops(tensor, reduced).empty())
      attempt([&] { schedule_.peel(tensor, loops(tensor, reduced).back(), 4); });
    reshapeLoops(tensor, reduced);
    for (const int axis : loops(tensor, reduced)) {
      parallelize(tensor, axis,
                  {Serial, Serial, Unroll, Vectorize, Vectorize, ThreadX, ThreadX, ThreadY, ThreadZ,
                   Cluster, BlockX, BlockY, BlockZ});
    }
  }

  void scheduleReduction(TensorId tensor) {
    transform(tensor, /*reduced=*/true);
    const std::vector<int> reduced = loops(tensor, true);
    if (reduced.size() > 1 && dice_.oneIn(2))
      attempt([&] { schedule_.rFactor(tensor, {dice_.among(reduced)}); });
  }

  void share(TensorId tensor) {
    schedule_.setMemoryType(tensor, MemoryType::Shared);
    reshapeLoops(tensor, /*reduced=*/false);
    const std::vector<int> all = loops(tensor, false);
    const int position = dice_.below(std::min(count(all), 2) + 1);
    for (int axis = position; axis < count(all); ++axis)
      parallelize(tensor, axis, {Serial, Unroll, Vectorize, ThreadX, ThreadY});
    schedule_.computeAt(tensor, position);
    if (position > 0 && dice_.oneIn(2)) schedule_.circularBuffer(tensor, 2 + dice_.below(2));
  }

  Dice& dice_;
  Schedule schedule_;
};

std::optional<Schedule> legalSchedule(Dice& dice, const Fusion& fusion) {
  try {
    const Schedule schedule = RandomScheduler(dice, fusion).run();
    const Plan plan = planFromSchedule(fusion, schedule);
    const GeneratedKernel kernel =
        generateKernel(plan.segments.at(0).schedule, deviceDescription());
    const bool isQuick = kernel.blocks * kernel.threads <= 4096 && kernel.source.size() < 30'000;
    return isQuick ? std::optional(schedule) : std::nullopt;
  } catch (const ScheduleError&) {
    return std::nullopt;
  }
}

bool hasUnevenSplit(const Schedule& schedule) {
  return anyOf(schedule.axes(), [&](const LoopAxis& axis) {
    return axis.factor != 0 && schedule.axes()[axis.from[0]].extent.value() % axis.factor != 0;
  });
}

TEST(RandomSchedules, AgreeWithTheReference) {
  std::vector<Case> cases;
  std::set<std::string> seen;
  for (int seed = 0; count(cases) < casesToDraw(150); ++seed) {
    Dice dice(seed);
    const Fusion fusion = randomFusion(dice, 4, /*overwrites=*/dice.oneIn(4));
    std::optional<Schedule> schedule;
    for (int tries = 0; tries < 8 && !schedule; ++tries) schedule = legalSchedule(dice, fusion);
    if (!schedule) continue;
    for (const ScheduleStep& step : schedule->steps()) seen.insert(step.primitive);
    for (const LoopAxis& axis : schedule->axes()) seen.emplace(nameOf(axis.parallel));
    if (hasUnevenSplit(*schedule)) seen.insert("uneven split");
    EXPECT_EQ(parseSchedule(fusion, toString(*schedule)).steps(), schedule->steps());
    cases.push_back(scheduled("seed " + std::to_string(seed), *schedule));
  }
  EXPECT_THAT(
      seen,
      testing::IsSupersetOf(
          {"split",         "splitOuter",     "peel",        "merge",      "reorder",
           "parallelize",   "rFactor",        "cacheBefore", "cacheAfter", "computeAt",
           "setMemoryType", "circularBuffer", "specialize",  "keepPacked", "setResidentBlocks",
           "uneven split",  "Unroll",         "Vectorize",   "ThreadX",    "ThreadY",
           "ThreadZ",       "Cluster",        "BlockX",      "BlockY",     "BlockZ"}));
  expectAgreement(cases);
}

}  // namespace
}  // namespace braze::test
