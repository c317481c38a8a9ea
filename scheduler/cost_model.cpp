#include "scheduler/cost_model.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "scheduler/access_pattern.h"
#include "scheduler/limits.h"

namespace braze {
namespace {

// Times are in microseconds.
constexpr double kLaunch = 1.0;
constexpr double kCooperativeLaunch = 1.0;
constexpr double kBlockStart = 0.2;
constexpr double kBlockDispatch = 0.0007;
constexpr double kMemoryLatency = 0.6;
constexpr double kBlockExchange = 0.08;
constexpr double kClusterExchange = 0.6;
constexpr double kGridExchange = 2.0;
constexpr double kShuffle = 0.015;

constexpr double kUsableBandwidth = 0.89;
constexpr double kL2Speedup = 1.6;
constexpr double kBytesPerCycle = 40;  ///< between L2 and one multiprocessor
constexpr double kIssuesPerCycle = 3.4;
constexpr double kSectorBytes = 32;
constexpr double kLineBytes = 128;
constexpr double kL1Bytes = 64 * 1024;
constexpr double kMaxRegisters = 255;
constexpr double kMaxUnrolledInstructions = 6000;
constexpr int64_t kMaxTile = 1024;
constexpr double kNever = std::numeric_limits<double>::infinity();

double real(int64_t n) { return static_cast<double>(n); }

/// Limits that are close to each other both slow a kernel.
double softMaximum(std::initializer_list<double> times) {
  double sum = 0;
  for (const double time : times) sum += time * time * time * time;
  return std::sqrt(std::sqrt(sum));
}

class Estimator {
 public:
  Estimator(const Work& work, const Tiling& tiling, const DeviceDescription& device)
      : work_(work),
        tiling_(tiling),
        device_(device),
        nested_(work.domain.dimsWith(Dim::Role::Nested)),
        loose_(work.domain.dimsWith(Dim::Role::Loose)),
        columns_(work.domain.dimsWith(Dim::Role::Column)),
        threads_(real(tiling.threads())),
        blocks_(real(tiling.blocks())),
        loops_(tiling.steps() > 1),
        rereads_(anyOf(tiling.bands, [&](const Band& band) {
          return band.dims == columns_ && band.steps() > 1;
        })) {}

  Estimate run() && {
    for (const Access& access : work_.accesses) add(access);
    for (const Arithmetic& arithmetic : work_.arithmetic) add(arithmetic);
    for (const Collective& collective : work_.collectives) add(collective);
    const double registers = 16 + std::max(loadRegisters_, heldRegisters()) + lastingRegisters_;
    const bool fits =
        largestTile_ <= kMaxTile &&
        sharedBytes_ * std::max(1, tiling_.residentBlocks) <= device_.sharedBytesPerBlock;
    return {fits ? time(registers) : kNever, registers};
  }

 private:
  [[nodiscard]] DimSet dimsOf(int band, DimSet varying) const {
    return band == 0 && (varying & loose_) != 0 ? varying & loose_ : tiling_.bands[band].dims;
  }

  /// How many different values that vary with `dims` a thread has at once.
  [[nodiscard]] double tileOf(DimSet dims) const {
    int64_t tile = work_.domain.elements(dims & nested_);
    for (int i = 0; i < count(tiling_.bands); ++i) {
      if ((dims & dimsOf(i, dims)) != 0) tile *= tiling_.bands[i].tile();
    }
    return real(tile);
  }

  /// How often a thread makes such a tile.
  [[nodiscard]] double repeats(DimSet dims, PassSet passes, bool isRedone) const {
    double steps = 1;
    for (const Band& band : tiling_.bands)
      steps *= (dims & band.dims) != 0 ? real(band.steps()) : 1;
    return steps * (isRedone && (dims & columns_) != 0 ? std::popcount(passes) : 1);
  }

  void add(const Arithmetic& arithmetic) {
    const double tile = tileOf(arithmetic.dims);
    largestTile_ = std::max(largestTile_, tile);
    unrolled_ += arithmetic.instructions * tile;
    instructions_ += arithmetic.instructions * tile *
                     repeats(arithmetic.dims, arithmetic.passes, rereads_ || tiling_.packed);
  }

  void add(const Access& access) {
    std::array<AccessPattern, 3> patterns;
    double tile = real(work_.domain.elements(access.dims & nested_));
    double width = 1;
    double divisions = 0;
    double bytes = access.bytes;
    for (int i = 0; i < count(tiling_.bands); ++i) {
      const Band& band = tiling_.bands[i];
      const AccessPattern& pattern = patterns[i] =
          AccessPattern(work_, access, dimsOf(i, access.dims));
      if (!pattern.varies) continue;
      const bool served =
          band.peeled ? access.dims != band.dims && pattern.isDense() : pattern.serves(band.vector);
      tile *= real(served && pattern.stride == 0 ? band.unroll : band.tile());
      if (served && pattern.isDense()) width = real(band.vector);
      divisions += pattern.breaks * real((served ? band.unroll : band.tile()) * band.steps());
      if ((access.dims & band.dims) == band.dims)
        bytes *= real(band.extent) / real(work_.domain.elements(band.dims));
    }
    double ownRun = width;
    for (DimSet set = access.dims & nested_; set != 0; set &= set - 1) {
      const int dim = std::countr_zero(set);
      const int64_t extent = work_.domain.dims[dim].extent;
      if (access.strides[dim] != 1) continue;
      ownRun = real(extent);
      if (AccessPattern(work_, access, dimBit(dim)).serves(std::gcd(extent, 8)))
        width = real(std::gcd(extent, 8));
    }
    width = std::min(width, real(kMaxAlignment / access.elementBytes));

    const double times = repeats(access.dims, access.passes, rereads_);
    const double requests = tile / width * times;
    const double unpacking = access.elementBytes >= 4 ? 0 : access.writes ? 0.5 : 1;
    largestTile_ = std::max(largestTile_, tileOf(access.dims));
    unrolled_ += tile * unpacking + 3 * tile / width;
    instructions_ +=
        3 * requests + 4 * divisions +
        unpacking * tile * repeats(access.dims, access.passes, rereads_ || tiling_.packed);
    lineRequests_ += requests * linesPerRequest(access, patterns, width);
    addTraffic(access, patterns, bytes, ownRun);
    if (!access.writes)
      addRegisters(access, tile, tile / width * std::ceil(width * access.elementBytes / 4));
  }

  /// The cache lines that one instruction of one warp touches. A store pays for every sector.
  [[nodiscard]] double linesPerRequest(const Access& access,
                                       const std::array<AccessPattern, 3>& patterns,
                                       double width) const {
    const double unit = access.writes ? 2 * kSectorBytes : kLineBytes;
    double lanesLeft = kWarpSize;
    double pieces = 1;
    double span = width * access.elementBytes;
    for (int i = 0; i < count(tiling_.bands); ++i) {
      const Band& band = tiling_.bands[i];
      const double lanes = std::min(lanesLeft, real(band.threads));
      lanesLeft /= lanes;
      const double step =
          std::abs(real(patterns[i].stride)) * real(band.vector) * access.elementBytes;
      if (step < span + unit) {
        span += step * (lanes - 1);
      } else {
        pieces *= lanes;
      }
    }
    const bool isAligned = patterns[0].alignment >= kMaxAlignment;
    return pieces * (std::max(1.0, span / unit) + (isAligned ? 0 : std::min(0.5, span / unit)));
  }

  void addTraffic(const Access& access, const std::array<AccessPattern, 3>& patterns, double bytes,
                  double ownRun) {
    // The neighbouring elements that one block takes. Memory serves short runs badly.
    double run = (access.dims & nested_) != 0 ? ownRun : 1;
    double readers = 1;
    for (int round = 0; round < 2; ++round) {
      for (int i = 0; i < count(tiling_.bands); ++i) {
        const Band& band = tiling_.bands[i];
        const double taken = real(std::min(band.perCluster(), patterns[i].run));
        if (std::abs(real(patterns[i].stride)) == run) run *= taken;
        if (round == 0 && !patterns[i].varies && !access.writes)
          readers *= real(band.clusters() * band.cluster);
      }
    }
    const double runBytes = run * access.elementBytes;
    const double waste = runBytes >= access.bytes ? 1 : std::max(1.0, kSectorBytes / runBytes);
    memoryBytes_ += bytes * std::sqrt(waste) * (1 + 8 / std::max(runBytes, kSectorBytes));
    if (bytes < kL1Bytes) readers = std::min(readers, real(device_.multiprocessors));
    const double passes =
        rereads_ && (access.dims & columns_) != 0 ? std::popcount(access.passes) : 1;
    cacheBytes_ += bytes * waste * readers * passes;
    rereadBytes_ += bytes * (passes - 1);
    reusedBytes_ += passes > 1 ? bytes : 0;
    if (access.writes || bytes < kL1Bytes) return;
    waitingPasses_ |= rereads_ ? access.passes : access.passes & -access.passes;
  }

  void addRegisters(const Access& access, double tile, double words) {
    const bool isInLoop = repeats(access.dims, 0, false) > 1;
    if (loops_ && !isInLoop) {
      lastingRegisters_ += tile;
    } else if (!rereads_ && std::popcount(access.passes) > 1) {
      loadRegisters_ += words;
      heldFloats_ += tile * std::max(1, access.elementBytes / 4);
      heldTile_ = std::max(heldTile_, tile * std::max(1, access.elementBytes / 4));
    } else {
      // The compiler delays the loads of operands that all threads share.
      loadRegisters_ += (access.passes & 1) != 0 || tiling_.loadsEarly
                            ? std::min(words, (access.dims & nested_) != 0 ? 32.0 : words)
                            : words / 2;
    }
  }

  [[nodiscard]] double heldRegisters() const {
    return tiling_.packed ? loadRegisters_ + 8
                          : std::min(heldFloats_, 1.5 * heldTile_) + loadRegisters_ / 3;
  }

  void add(const Collective& collective) {
    const int position = tiling_.bands[0].dims == collective.combined ? 0 : 1;
    if (position >= count(tiling_.bands)) return;
    const Band& band = tiling_.bands[position];
    const double states = tileOf(collective.kept);
    const double words = states * collective.words;
    const double join = collective.words == 1 ? 1 : 12;
    const int64_t stride = position == 0 ? 1 : tiling_.bands[0].threads;
    const bool shuffles = tiling_.threads() % kWarpSize == 0 && kWarpSize % stride == 0;
    const double lanes = shuffles ? real(std::gcd(band.threads, kWarpSize / stride)) : 1;
    const double warps = real(band.threads) / lanes;
    const bool inTwoPasses =
        collective.combiner >= Combiner::Moments && band.steps() * band.cluster * band.blocks == 1;

    double instructions = std::log2(lanes) * (inTwoPasses ? 4 * states : words + states * join);
    double latency = std::log2(lanes) * kShuffle;
    if (warps > 1) {
      instructions += 10 + 2 * words + states * join * std::min(warps, 4.0);
      latency += kBlockExchange * (inTwoPasses ? 2 : 1);
      sharedBytes_ += threads_ / lanes * words * 4 * (band.blocks > 1 ? 2 : 1);
    }
    if (band.cluster > 1) {
      instructions += real(band.cluster) * (words + states * join);
      sharedBytes_ += real(band.cluster) * threads_ / real(band.threads) * words * 4;
    }
    if (band.blocks > 1) {
      const double gathered = std::ceil(real(band.blocks) / real(band.threads));
      const bool inTwoSteps = gathered * states > kMaxGatheredPartials;
      instructions = 2 * instructions + std::min(gathered * states, real(kMaxGatheredPartials)) *
                                            (collective.words + join);
      cacheBytes_ += blocks_ * threads_ / real(band.threads) * words * 4 *
                     (inTwoSteps ? 3 : real(band.blocks));
      gridRounds_[collective.pass] = std::max(gridRounds_[collective.pass], inTwoSteps ? 1.8 : 1.0);
    }
    const double times =
        work_.domain.scan != kNoTensor ? real(band.steps()) : repeats(collective.kept, 0, false);
    if (collective.words > 1 && !inTwoPasses) instructions_ += states * join * real(band.steps());
    instructions_ += instructions * times;
    unrolled_ += instructions;
    exchanges_ += (latency + (band.cluster > 1 ? kClusterExchange : 0)) * times;
    lastingRegisters_ += band.steps() > 1 ? words : words / 2;
  }

  [[nodiscard]] double time(double registers) {
    const double available =
        std::min(kMaxRegisters, device_.registersPerMultiprocessor /
                                    (threads_ * std::max(1, tiling_.residentBlocks)));
    const double spilled = std::max(0.0, registers - available);
    instructions_ += 4 * spilled * real(tiling_.steps());
    cacheBytes_ += 8 * spilled * threads_ * blocks_;

    const double warps = std::ceil(threads_ / kWarpSize);
    const double resident = std::max(
        1.0,
        std::floor(std::min({real(device_.blocksPerMultiprocessor),
                             device_.threadsPerMultiprocessor / (warps * kWarpSize),
                             device_.registersPerMultiprocessor /
                                 (8 * std::ceil((registers - spilled) / 8) * warps * kWarpSize),
                             device_.sharedBytesPerMultiprocessor / (sharedBytes_ + 1024)})));
    const double busiest = std::ceil(blocks_ / device_.multiprocessors);
    const double cycle = 1 / device_.cyclesPerMicrosecond;
    const double bandwidth = device_.bytesPerMicrosecond * kUsableBandwidth;

    // A second pass finds in L2 what the running blocks read, as far as that fits.
    const double waves = std::max(1.0, busiest / resident);
    const double missed =
        std::clamp(reusedBytes_ / waves / real(device_.l2Bytes) * 2 - 0.5, 0.0, 1.0);
    const double memory = (memoryBytes_ + rereadBytes_ * (missed + (1 - missed) * 0.3)) / bandwidth;
    const double cache = std::max(cacheBytes_ / bandwidth / kL2Speedup,
                                  cacheBytes_ / blocks_ * busiest / kBytesPerCycle * cycle);
    const double issue = busiest * warps * instructions_ / kIssuesPerCycle * cycle;
    const double lines = busiest * warps * lineRequests_ * cycle;
    const double waits = real(tiling_.steps()) * std::max(1, std::popcount(waitingPasses_));
    const double lifetime = kBlockStart + waits * kMemoryLatency + exchanges_ +
                            instructions_ * std::max(2.0, warps / 4) * cycle;

    double fixed = kLaunch + (tiling_.isCooperative() ? kCooperativeLaunch : 0);
    for (const double rounds : gridRounds_) fixed += rounds * kGridExchange;
    // The last blocks run with the GPU half idle.
    const double tail = waves > 1 ? 0.3 * std::max(lifetime, memory / waves) : 0;
    const double bloat =
        std::max(1.0, unrolled_ / kMaxUnrolledInstructions) * (1 + unrolled_ * 2e-5);
    return bloat *
           (fixed + tail +
            softMaximum({memory, cache, issue, lines, waves * lifetime, blocks_ * kBlockDispatch}));
  }

  const Work& work_;
  const Tiling& tiling_;
  const DeviceDescription& device_;
  DimSet nested_;
  DimSet loose_;
  DimSet columns_;
  double threads_;
  double blocks_;
  bool loops_;
  bool rereads_;  ///< each pass loads its inputs again

  // Of one thread.
  double instructions_ = 20;
  double unrolled_ = 0;
  double lineRequests_ = 0;
  double exchanges_ = 0;
  double largestTile_ = 0;
  double loadRegisters_ = 0;
  double lastingRegisters_ = 0;
  double heldFloats_ = 0;
  double heldTile_ = 0;
  PassSet waitingPasses_ = 0;

  double sharedBytes_ = 0;
  double memoryBytes_ = 0;
  double cacheBytes_ = 0;
  double rereadBytes_ = 0;
  double reusedBytes_ = 0;
  std::array<double, kMaxCollectivesInKernel + 1> gridRounds_{};
};

}  // namespace

Estimate estimate(const Work& work, const Tiling& tiling, const DeviceDescription& device) {
  return Estimator(work, tiling, device).run();
}

}  // namespace braze
