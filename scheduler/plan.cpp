#include "scheduler/plan.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "csrc/base/arithmetic.h"
#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "csrc/ir/text.h"
#include "csrc/passes/rounding.h"
#include "scheduler/block_order.h"
#include "scheduler/candidates.h"
#include "scheduler/prepare.h"
#include "scheduler/scratch.h"
#include "scheduler/segmenter.h"

namespace braze {
namespace {

// In microseconds. A call takes as long as the GPU or the host, and each launch adds a little
// anyway.
constexpr double kHostPerCall = 3;
constexpr double kHostPerLaunch = 2;
constexpr double kPenaltyPerLaunch = 0.5;
/// Near a tie kernels are merged, since the bytes that this saves are surer than the estimates.
constexpr double kEagerness = 1.04;
/// Merging is greedy, so these may end in a better Plan. It must seem this much better to lead.
constexpr std::array kOtherEagerness = {1.5, 0.85};
constexpr double kDoubt = 1.12;
constexpr double kLongWork = 20;  // microseconds
/// A kernel or a Plan that the cost model finds this much slower than the best is not timed.
constexpr double kKernelWorthTiming = 1.6;
constexpr double kPlanWorthTiming = 1.25;
constexpr size_t kMaxCandidates = 40;
constexpr size_t kGuardedCandidates = 2;
/// So few threads on a multiprocessor have 64 registers or more each.
constexpr int64_t kRoomyThreads = 1024;
constexpr double kTinyKernel = 2;  // microseconds
/// How much later a candidate is timed for each better one of its kind, since the cost model tends
/// to misjudge a whole kind alike.
constexpr double kSameKindPenalty = 0.05;

BufferRef argumentOf(const Fusion& fusion, int output) {
  const TensorId input = fusion.outputs()[output].overwrites;
  if (input == kNoTensor) return {BufferRef::Kind::Output, output};
  return {BufferRef::Kind::Input, positionOf(fusion.inputs(), input)};
}

class Planner {
 public:
  Planner(const Fusion& prepared, DeviceDescription device, Sizes sizes)
      : rooted_(findRoots(prepared)),
        extractor_(rooted_),
        device_(std::move(device)),
        sizes_(sizes) {}

  std::vector<std::vector<int>> segmentation(double eagerness) {
    return segment(
        rooted_, extractor_, [&](const std::vector<int>& roots) { return cost(roots); }, eagerness);
  }

  double cost(const std::vector<std::vector<int>>& kernels) {
    double sum = 0;
    for (const std::vector<int>& roots : kernels) sum += cost(roots);
    return std::max(sum, kHostPerCall + kHostPerLaunch * count(kernels));
  }

  Plan plan(const std::vector<std::vector<int>>& kernels) {
    std::vector<Extract> extracts =
        mapped(kernels, [&](const auto& roots) { return extractor_.extract(roots); });
    Plan plan{.scratchBytes = assignBuffers(extracts)};
    const auto bufferOf = [&](TensorId tensor) {
      const Home home = extractor_.homeOf(tensor);
      BufferRef buffer = buffers_.at(home.owner);
      buffer.byteOffset += home.byteOffset;
      return buffer;
    };
    for (int i = 0; i < count(kernels); ++i) {
      Extract& extract = extracts[i];
      const std::optional<RankedTiling>& best = bestFor(kernels[i]);
      if (!best)
        fail<InternalError>("no strategy takes\n{}{}", toString(extract.fusion),
                            rankTilings(extract.fusion, device_, sizes_).declined);
      plan.segments.push_back(
          {applyTiling(std::make_shared<const Fusion>(std::move(extract.fusion)), *best->work,
                       best->tiling),
           mapped(extract.inputs, bufferOf), mapped(extract.outputs, bufferOf), extract.scalars});
      if (sizes_ == Sizes::Exact) plan.segments.back().schedule.specialize();
    }
    return plan;
  }

 private:
  double cost(const std::vector<int>& roots) {
    const std::optional<RankedTiling>& best = bestFor(roots);
    return best ? best->microseconds + kPenaltyPerLaunch : std::numeric_limits<double>::infinity();
  }

  const std::optional<RankedTiling>& bestFor(const std::vector<int>& roots) {
    const auto [entry, isNew] = best_.try_emplace(roots);
    if (isNew) {
      Ranking ranking = rankTilings(extractor_.extract(roots).fusion, device_, sizes_);
      if (!ranking.tilings.empty()) entry->second = std::move(ranking.tilings[0]);
    }
    return entry->second;
  }

  /// Returns the bytes of scratch.
  int64_t assignBuffers(const std::vector<Extract>& extracts) {
    const Fusion& fusion = rooted_.fusion;
    buffers_.clear();
    for (int i = 0; i < count(fusion.inputs()); ++i)
      buffers_[fusion.inputs()[i]] = {BufferRef::Kind::Input, i};
    for (int i = 0; i < count(fusion.outputs()); ++i)
      buffers_[fusion.outputs()[i].value] = argumentOf(fusion, i);

    std::vector<Lifetime> lifetimes;
    for (int kernel = 0; kernel < count(extracts); ++kernel) {
      for (const auto* tensors : {&extracts[kernel].inputs, &extracts[kernel].outputs}) {
        for (const TensorId tensor : *tensors) {
          const TensorId owner = extractor_.homeOf(tensor).owner;
          const auto [entry, isNew] =
              buffers_.try_emplace(owner, BufferRef{BufferRef::Kind::Scratch, count(lifetimes)});
          if (isNew)
            lifetimes.push_back(
                {kernel, kernel, fusion[owner].elements() * sizeOf(fusion[owner].dtype)});
          if (entry->second.kind == BufferRef::Kind::Scratch)
            lifetimes[entry->second.index].last = kernel;
        }
      }
    }
    const std::vector<int64_t> offsets = layOutScratch(lifetimes);
    for (auto& [tensor, buffer] : buffers_) {
      if (buffer.kind == BufferRef::Kind::Scratch) buffer = {buffer.kind, 0, offsets[buffer.index]};
    }
    return offsets.back();
  }

  RootedFusion rooted_;
  Extractor extractor_;
  DeviceDescription device_;
  Sizes sizes_;
  std::map<std::vector<int>, std::optional<RankedTiling>> best_;
  std::map<TensorId, BufferRef> buffers_;
};

/// A Plan for each form of the Fusion and each eagerness to merge that is worth timing, with the
/// first choice in front. Unless `all` are wanted, only long work is segmented in more than one
/// way.
std::vector<Plan> plansFor(const Fusion& concrete, const DeviceDescription& device, Sizes sizes,
                           bool all) {
  std::vector<std::pair<double, Plan>> plans;
  double leading = std::numeric_limits<double>::infinity();
  std::vector forms = {LongReductions::Whole, LongReductions::InChunks};
  if (sizes == Sizes::Exact)
    append(forms, std::array{LongReductions::InSlabs, LongReductions::InStrips});
  for (const Fusion& form : preparedForms(concrete, forms)) {
    Planner planner(form, device, sizes);
    std::vector<std::vector<std::vector<int>>> segmentations = {planner.segmentation(kEagerness)};
    const bool isLong = segmentations[0].size() > 1 && planner.cost(segmentations[0]) > kLongWork;
    for (const double other : kOtherEagerness) {
      if (all || isLong) addUnique(segmentations, planner.segmentation(other));
    }
    for (const int i : positions(segmentations)) {
      const double cost = planner.cost(segmentations[i]);
      const double doubted = i == 0 ? cost : cost * kDoubt;
      const bool leads = plans.empty() || ((i == 0 || isLong) && doubted < leading);
      if (leads) leading = doubted;
      if (leads || all)
        plans.emplace(leads ? plans.begin() : plans.end(), cost, planner.plan(segmentations[i]));
    }
  }
  std::erase_if(plans, [limit = kPlanWorthTiming * plans[0].first](const auto& plan) {
    return plan.first > limit;
  });
  return mapped(plans, [](const auto& plan) { return plan.second; });
}

auto kindOf(const Tiling& tiling) {
  const Band& first = tiling.bands[0];
  return std::tuple(tiling.strategy, tiling.packed, tiling.residentBlocks > 1, tiling.steps() > 1,
                    tiling.stashedSteps > 0, tiling.stagesStores, tiling.clusterBlocks(),
                    first.peeled, first.unroll > 1,
                    mapped(tiling.bands, [](const Band& band) { return band.vector; }));
}

/// Up to `most` of `ranked`, of various kinds, that may come near the first.
std::vector<Schedule> worthTiming(const std::shared_ptr<const Fusion>& fusion,
                                  const std::vector<RankedTiling>& ranked,
                                  const DeviceDescription& device, size_t most) {
  std::vector<Tiling> seen;
  std::map<decltype(kindOf({})), int> better;
  std::multimap<double, std::pair<RankedTiling, Sizes>> queue;
  for (const RankedTiling& entry : ranked) {
    if (entry.microseconds > kKernelWorthTiming * ranked[0].microseconds) break;
    if (contains(seen, entry.tiling)) continue;
    seen.push_back(entry.tiling);
    const double priority =
        entry.microseconds * (1 + kSameKindPenalty * better[kindOf(entry.tiling)]++);
    queue.insert({priority, {entry, Sizes::Exact}});
    // Guards change how the compiler orders loads and stores, now and then for the better.
    if (seen.size() <= kGuardedCandidates && entry.tiling.stashedSteps == 0)
      queue.insert({entry.microseconds * (1 + kSameKindPenalty), {entry, Sizes::Class}});
    // Unless it is told that it need not, the compiler saves registers by making loads wait.
    const int64_t together = ceilDiv(entry.tiling.blocks(), device.multiprocessors);
    if (entry.tiling.residentBlocks == 0 && together * entry.tiling.threads() <= kRoomyThreads &&
        entry.microseconds > kTinyKernel) {
      RankedTiling roomy = entry;
      roomy.tiling.residentBlocks = static_cast<int>(together);
      queue.insert({priority, {roomy, Sizes::Exact}});
    }
  }
  std::vector<Schedule> schedules;
  for (auto next = queue.begin(); next != queue.end() && schedules.size() < most; ++next) {
    const auto& [entry, sizes] = next->second;
    schedules.push_back(applyTiling(fusion, *entry.work, entry.tiling));
    if (sizes == Sizes::Exact) schedules.back().specialize();
  }
  return schedules;
}

}  // namespace

std::vector<int> settledInputs(const Plan& plan, int segment) {
  const auto isArgument = [](const BufferRef& buffer) {
    return buffer.kind == BufferRef::Kind::Input;
  };
  // Arguments may view the same memory, so one that is overwritten unsettles all.
  if (segment == 0 || anyOf(plan.segments[segment - 1].outputs, isArgument)) return {};
  const std::vector<BufferRef>& inputs = plan.segments[segment].inputs;
  return filtered(positions(inputs), [&](int i) { return isArgument(inputs[i]); });
}

Plan choosePlan(const Fusion& concrete, const DeviceDescription& device, Sizes sizes) {
  return alternateBlockOrder(std::move(plansFor(concrete, device, sizes, /*all=*/false).front()));
}

Plan plainPlan(const Fusion& concrete, const DeviceDescription& device) {
  DeviceDescription plain = device;
  plain.maxClusterBlocks = 1;
  plain.cooperativeLaunch = false;
  Planner planner(prepareForScheduling(concrete, LongReductions::InChunks), plain, Sizes::Class);
  return planner.plan(planner.segmentation(0));
}

std::vector<Plan> candidatePlans(const Fusion& concrete, const DeviceDescription& device) {
  return plansFor(concrete, device, Sizes::Exact, /*all=*/true);
}

std::vector<Schedule> candidateSchedules(const Fusion& segment, const DeviceDescription& device) {
  const auto fusion = std::make_shared<const Fusion>(segment);
  const std::vector<RankedTiling> ranked = rankTilings(segment, device, Sizes::Exact).tilings;
  if (ranked.empty()) return {};
  return worthTiming(fusion, ranked, device,
                     ranked[0].microseconds < kTinyKernel ? kMaxCandidates / 4 : kMaxCandidates);
}

Plan planFromSchedule(const Fusion& concrete, const Schedule& schedule) {
  for (TensorId id = 0; id < concrete.size(); ++id) {
    if (concrete[id].elements() == 0) return plainPlan(concrete, {});
  }
  Segment segment{replay(schedule, settleRounding(concrete))};
  segment.inputs = mapped(positions(concrete.inputs()), [](int i) {
    return BufferRef{BufferRef::Kind::Input, i};
  });
  segment.outputs =
      mapped(positions(concrete.outputs()), [&](int i) { return argumentOf(concrete, i); });
  segment.scalars = positions(concrete.scalars());
  return {{std::move(segment)}};
}

}  // namespace braze
