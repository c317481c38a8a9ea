#include "codegen/collectives.h"

#include <bit>
#include <numeric>
#include <utility>

#include "csrc/base/arithmetic.h"
#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "scheduler/device_description.h"
#include "scheduler/limits.h"

namespace braze {
namespace {

/// The threads that reduce together: `size` of them, `stride` apart. See device/reduce.cuh.
struct Team {
  int64_t stride = 1;
  int64_t size = 1;
  int64_t threads = 1;

  Team(int64_t stride, int64_t threads)
      : stride(stride), size(threads / stride), threads(threads) {}

  Team(LoopSet members, const Loops& loops) {
    const std::vector<int> all = loops.parallel(isThread);
    bool passed = false;
    for (auto loop = all.rbegin(); loop != all.rend(); ++loop) {
      const int64_t extent = loops[*loop].extent.value();
      threads *= extent;
      if ((members & loopBit(*loop)) != 0) {
        check<ScheduleError>(!passed,
                             "a reduction across ThreadX and ThreadZ must include ThreadY");
        size *= extent;
      } else if (size == 1) {
        stride *= extent;
      } else {
        passed = true;
      }
    }
  }

  /// How many of them are in one warp, in a pattern that shuffles can reach.
  [[nodiscard]] int64_t lanes() const {
    const bool regular = threads % kWarpSize == 0 && kWarpSize % stride == 0;
    return regular ? std::gcd(size, kWarpSize / stride) : 1;
  }
  [[nodiscard]] int64_t columns() const { return threads / size; }
  [[nodiscard]] std::string type() const {
    return fmt::format("Team<{}, {}, {}, {}>", stride, size, lanes(), threads);
  }
};

/// Once a block has reduced a value, these threads hold the same result, and send it only once.
LoopSet threadsWithOneResult(const Value& value) {
  const auto bit = [](ParallelType type) { return loopBit(static_cast<int>(type)); };
  const bool partedByY = (value.loops & bit(ParallelType::ThreadY)) != 0;
  return partedByY && (value.loops & bit(ParallelType::ThreadX)) == 0 ? bit(ParallelType::ThreadX)
                                                                      : ~value.loops;
}

int stateBytes(const Value& value) {
  const int bytes = sizeOf(value.dtype);
  return findsIndex(value.combiner)
             ? 2 * sizeOf(DataType::Int64)
             : bytes * static_cast<int>(ceilPowerOfTwo(infoOf(value.combiner).results));
}

Statement inWarp(const Code& call) { return {.what = Call{call}, .together = true}; }

/// A call of a helper whose last argument is a new buffer for `copies` of the accumulator.
Statement exchange(const Code& start, const Accumulator& accumulator, int64_t copies,
                   SharedUse::Kind kind, Kernel& kernel) {
  const int buffer = count(kernel.buffers);
  kernel.buffers.push_back({.space = Buffer::Space::Shared,
                            .name = fmt::format("{}_shared{}", accumulator.name, buffer),
                            .type = accumulator.type(),
                            .elementBytes = stateBytes(*accumulator.value),
                            .elements = copies * accumulator.states});
  return {Call{Code("{0}, {1})", {start, kernel.buffers[buffer].name})}, {kind, buffer}};
}

void reduceInBlock(const Accumulator& accumulator, const Team& team, Kernel& kernel, Block& block) {
  if (team.lanes() > 1)
    block.push_back(inWarp(fmt::format("warpReduce<{}>({})", team.type(), accumulator.name)));
  if (team.size == team.lanes()) return;
  block.push_back(exchange(fmt::format("blockReduce<{}>({}", team.type(), accumulator.name),
                           accumulator, team.threads / team.lanes(), SharedUse::Kind::Exchange,
                           kernel));
}

/// What the blocks do between two grid barriers, where each joins a share of the partials.
struct Shares {
  Block loads;  ///< of all accumulators, so that they wait together
  Block joins;
};

void joinShare(const Accumulator& whole, const Team& team, const Code& partials, const Expr& block,
               int64_t blocks, Kernel& kernel, Shares& shares) {
  const int64_t items = team.columns() * whole.states;
  const int64_t wanted =
      std::max<int64_t>(ceilDiv(items, blocks), kSectorBytes / stateBytes(*whole.value));
  const Team sharers(std::gcd(ceilPowerOfTwo(wanted), team.threads), team.threads);
  const Accumulator share{whole.value, whole.name + "_share", ceilDiv(wanted, sharers.stride)};
  const auto call = [&](const std::string& helper) {
    return Statement{Call{Code(helper + "(" + share.name + ", {0}, {1})", {partials, block})}};
  };
  shares.loads.push_back({Declare{share.type(), share.name, {share.states}}});
  shares.loads.push_back(call(fmt::format("loadShare<{}, {}, {}>", sharers.type(), items, blocks)));
  reduceInBlock(share, sharers, kernel, shares.joins);
  shares.joins.push_back(call(fmt::format("storeShare<{}, {}>", sharers.type(), items)));
}

}  // namespace

std::string Accumulator::type() const {
  return fmt::format("{}<{}>", infoOf(value->combiner).deviceType, registerTypeName(value->dtype));
}

bool Accumulator::suits(const Value& other, const Loops& loops) const {
  const auto across = [&](LoopSet set) { return loops.select(set, isParallel); };
  const std::vector<int> joined = across(loopSetOf(other.bound));
  return !joined.empty() && joined == across(loopSetOf(value->bound)) &&
         across(other.loops) == across(value->loops) && type() == Accumulator{&other}.type();
}

std::string operandType(const Value& value) {
  const bool multiplies = value.combiner == Combiner::Sum && value.operands.size() == 2;
  return multiplies ? fmt::format("Factors<{}>", registerTypeName(value.dtype))
                    : Accumulator{&value}.type();
}

Block Accumulator::declare() const {
  return {{Declare{type(), name, {states}}}, {Call{fmt::format("startReduce({})", name)}}};
}

Block reduceAcrossThreads(const std::vector<Accumulator>& accumulators, bool repeats,
                          const Loops& loops, Kernel& kernel) {
  Block before;
  Shares shares;
  Block after;
  for (const Accumulator& accumulator : accumulators) {
    const Value& value = *accumulator.value;
    reduceInBlock(accumulator, Team(loopSetOf(value.bound), loops), kernel, before);
    const Team team(threadsWithOneResult(value), loops);

    const Loop& cluster = loops[ParallelType::Cluster];
    if (contains(value.bound, static_cast<int>(ParallelType::Cluster))) {
      const int64_t blocks = cluster.extent.value();
      before.push_back(exchange(fmt::format("clusterReduce<{}, {}>({}, {}", team.type(), blocks,
                                            accumulator.name, cluster.name),
                                accumulator, blocks * team.columns(),
                                SharedUse::Kind::ClusterExchange, kernel));
    }

    const auto isMember = [&](int loop) {
      return isBlock(loops[loop].type) && contains(value.bound, loop);
    };
    const std::vector<int> members = filtered(loops.parallel(isAcrossBlocks), isMember);
    if (members.empty()) continue;
    check<ScheduleError>(cluster.extent == 1,
                         "a kernel cannot have both clusters and a grid reduction");
    const std::vector<int> groups = filtered(loops.parallel(isAcrossBlocks), std::not_fn(isMember));
    const int64_t states = team.columns() * accumulator.states;
    const Expr memberCount = loops.iterations(members);
    // The workspace holds the partials of all grid reductions, each rounded up to stay aligned.
    const Expr blocks = loops[Loops::kBlockIndex].extent;
    const Code partials(
        fmt::format("({}*)(workspace + {{0}}) + {{1}}", accumulator.type()),
        {blocks * kernel.workspaceBytesPerBlock, loops.position(groups) * memberCount * states});
    kernel.workspaceBytesPerBlock += roundUp(states * stateBytes(value), kMaxAlignment);
    kernel.cooperative = true;
    const auto start = [&](const char* helper, const char* arguments) {
      return Code(fmt::format("{}<{}>({}, {}", helper, team.type(), accumulator.name, arguments),
                  {partials, loops.position(members), memberCount});
    };
    before.push_back({Call{start("publishPartials", "{0}, {1})")}});
    if (memberCount.isConstant() &&
        memberCount.value() * states > kMaxGatheredPartials * team.threads) {
      joinShare(accumulator, team, partials, loops.position(members), memberCount.value(), kernel,
                shares);
      after.push_back({Call{start("loadTotals", "{0})")}});
    } else {
      after.push_back(exchange(start("gatherPartials", "{0}, {2}"), accumulator, team.columns(),
                               SharedUse::Kind::Exchange, kernel));
    }
  }
  if (after.empty()) return before;
  append(shares.loads, shares.joins);
  for (const Block* step : {&shares.loads, &after}) {
    if (!step->empty()) before.push_back({Barrier::Grid});
    append(before, *step);
  }
  if (repeats) before.push_back({Barrier::Grid});
  return before;
}

Statement scanAcrossThreads(const Accumulator& total, const std::string& carry, const Loops& loops,
                            Kernel& kernel) {
  const Team team(loopSetOf(total.value->bound), loops);
  check<ScheduleError>(team.size == 1 || team.lanes() == std::min<int64_t>(team.size, kWarpSize),
                       "a scan runs across whole warps, or across a power of two of their lanes");
  const std::string arguments = fmt::format("<{}>({}, {}", team.type(), total.name, carry);
  if (team.size == team.lanes()) return inWarp("warpScan" + arguments + ")");
  return exchange("blockScan" + arguments, total, team.threads / kWarpSize,
                  SharedUse::Kind::Exchange, kernel);
}

}  // namespace braze
