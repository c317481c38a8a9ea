#include "scheduler/tally.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <span>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "scheduler/access_pattern.h"
#include "scheduler/limits.h"
#include "scheduler/staged_stores.h"

namespace braze {
namespace {

constexpr double kL1Bytes = 64 * 1024;
constexpr double kInstructionsPerTupleJoin = 12;
constexpr double kInterleavedElements = 32;
constexpr double kLongFormula = 32;

/// One access as a thread makes it.
struct Requests {
  std::array<AccessPattern, 3> patterns;  ///< along each band
  double elements = 1;                    ///< of its register tile
  double width = 1;                       ///< of one request
  std::array<double, 3> spacing{};        ///< between the vectors of neighbouring threads
  double divisions = 0;
  int64_t unalignedLanes = 0;  ///< of each pack that takes one request more, and is then shifted
  bool guarded = false;

  [[nodiscard]] double unalignedPacks() const {
    return unalignedLanes > 0 ? elements / real(unalignedLanes) : 0;
  }
  [[nodiscard]] double count() const { return elements / width + unalignedPacks(); }
};

/// The stretch of memory that one cluster takes. Gaps within a sector do not end it.
struct Run {
  int64_t elements;
  bool isAligned;  ///< the next one starts a whole number of sectors on
};

class Tallier {
 public:
  Tallier(const Work& work, const Tiling& tiling, Sizes sizes, const DeviceDescription& device,
          const CostCoefficients& k)
      : work_(work),
        tiling_(tiling),
        device_(device),
        k_(k),
        nested_(work.domain.dimsWith(Dim::Role::Nested)),
        loose_(work.domain.dimsWith(Dim::Role::Loose)),
        columns_(work.domain.dimsWith(Dim::Role::Column)),
        rereads_(
            anyOf(tiling.bands,
                  [&](const Band& band) { return band.dims == columns_ && band.steps() > 1; })),
        steps_(tiling.steps()),
        guardsAll_(sizes == Sizes::Class || rereads_) {
    for (int i = 0; i < count(tiling.bands); ++i) {
      const Band& band = tiling.bands[i];
      bandSteps_[i] = real(band.steps());
      guarded_[i] = sizes == Sizes::Class || band.peeled ||
                    band.extent % (band.perCluster() * band.clusters()) != 0;
    }
  }

  Tally run() && {
    tally_.instructions = k_.perThread;
    tally_.hasSecondPass = rereads_ && work_.passes() > 1;
    for (const Access& access : work_.accesses) add(access);
    for (const Arithmetic& arithmetic : work_.arithmetic) add(arithmetic);
    for (const Collective& collective : work_.collectives) add(collective);
    for (const double gathered : gatheredInPass_) {
      tally_.gridExchangeTime += (gathered > 0 ? k_.gridExchange : 0) +
                                 (gathered > kMaxGatheredPartials ? k_.secondGridExchange : 0);
    }
    tally_.memoryWaits = memoryWaits();
    tally_.sharedBytes += tally_.stashBytesPerStep * tiling_.stashedSteps;

    if (tiling_.packed) {
      // Its limit of registers makes the compiler do with few temporaries.
      tally_.greedyRegisters = tally_.registers =
          k_.packedRegisters + loadedWords_ + otherRegisters_;
      return tally_;
    }
    const double loaded = k_.perLoadedWord * loadedWords_;
    const double held = k_.perHeldFloat * std::min(heldFloats_, 2 * largestHeld_);
    const bool guarded = contains(guarded_, true);
    const double temporaries =
        temporaries_ * (k_.perTemporary + (guarded ? k_.perGuardedTemporary : 0));
    const double needed = k_.baseRegisters + std::max(loaded, held) + otherRegisters_ + temporaries;
    tally_.registers = needed * k_.spillMargin;
    tally_.greedyRegisters = needed + k_.registerGreed * std::min(loaded, held);
    return tally_;
  }

 private:
  /// How often a thread waits for memory. A ring has several steps on their way at once.
  [[nodiscard]] double memoryWaits() const {
    const int stashed = tiling_.stashedSteps;
    if (stashed > 1 && !tally_.hasSecondPass) return 1 + real(steps_) / (stashed - 1);
    return real(steps_ - stashed) * std::max(1, std::popcount(waitingPasses_)) +
           (stashed > 0 ? 1 : 0);
  }

  [[nodiscard]] DimSet dimsOf(int band, DimSet varying) const {
    return band == 0 && (varying & loose_) != 0 ? varying & loose_ : tiling_.bands[band].dims;
  }
  /// The share of a peeled tile that pays for guards.
  [[nodiscard]] double peeledEdges() const {
    return guardsAll_ ? 1 : std::clamp(2.5 / real(tiling_.bands[0].unroll), 0.5, 1.0);
  }
  [[nodiscard]] bool isRedone() const { return rereads_ || tiling_.packed; }

  /// How many different values that vary with `dims` a thread has at once. Peeling shifts the
  /// columns from row to row.
  [[nodiscard]] double tileOf(DimSet dims) const {
    if (tiling_.bands[0].peeled && (dims & tiling_.bands[0].dims) != 0)
      dims |= tiling_.bands[1].dims;
    int64_t tile = work_.domain.elements(dims & nested_);
    for (int i = 0; i < count(tiling_.bands); ++i) {
      if ((dims & dimsOf(i, dims)) != 0) tile *= tiling_.bands[i].tile();
    }
    return real(tile);
  }

  [[nodiscard]] double stepsOf(DimSet dims) const {
    double steps = 1;
    for (int i = 0; i < count(tiling_.bands); ++i)
      steps *= (dims & tiling_.bands[i].dims) != 0 ? bandSteps_[i] : 1;
    return steps;
  }
  [[nodiscard]] double passesOf(DimSet dims, PassSet passes, bool redone) const {
    return redone && (dims & columns_) != 0 ? std::popcount(passes) : 1;
  }

  void issue(double instructions, double steps) {
    tally_.unrolledInstructions += instructions;
    tally_.instructions += instructions * steps;
  }

  void add(const Arithmetic& arithmetic) {
    const double tile = tileOf(arithmetic.dims);
    tally_.largestTile = std::max(tally_.largestTile, tile);
    // The compiler interleaves long formulas for several elements.
    temporaries_ =
        std::max(temporaries_, std::min(tile, kInterleavedElements) *
                                   std::min(1.0, arithmetic.instructions / kLongFormula));
    issue(arithmetic.instructions * tile * passesOf(arithmetic.dims, arithmetic.passes, isRedone()),
          stepsOf(arithmetic.dims));
  }

  /// Whether the vectors of a band after `position` serve the access as they are.
  [[nodiscard]] bool isDenseAfter(int position, const Access& access) const {
    return anyOf(std::span(tiling_.bands).subspan(position + 1), [&](const Band& band) {
      const AccessPattern pattern(work_, access, band.dims);
      return band.vector > 1 && pattern.isDense() && pattern.serves(band.vector);
    });
  }

  /// Adds what the tile of one band takes, and returns how many addresses that needs.
  double addPacks(Requests& requests, const Access& access, int position) const {
    const Band& band = tiling_.bands[position];
    const AccessPattern& pattern = requests.patterns[position];
    const bool served =
        band.peeled ? isAlignedByPeeling(work_, access, band.vector) : pattern.serves(band.vector);
    const bool isLoose = !served && requests.width == 1 && !isDenseAfter(position, access);
    if (isLoose && !band.peeled) {
      if (const auto window =
              windowFor(work_, access, dimsOf(position, access.dims), band.vector)) {
        requests.width = real(window->width);
        requests.spacing[position] = real(window->width * window->vectors);
        requests.elements *= real(band.unroll) * requests.spacing[position];
        return real(band.unroll);
      }
    }
    const bool isUnaligned = isLoose && !access.writes && pattern.servesUnaligned(band.vector);
    const bool isPacked = isUnaligned || (served && pattern.isDense());
    if (isUnaligned) requests.unalignedLanes = band.vector;
    if (isPacked) requests.width = real(band.vector);
    requests.spacing[position] = std::abs(real(pattern.stride)) * real(band.vector);
    requests.elements *= real(served && !isPacked ? band.unroll : band.tile());
    return real(served || isUnaligned ? band.unroll : band.tile());
  }

  [[nodiscard]] Requests requestsFor(const Access& access) const {
    Requests requests{.elements = real(work_.domain.elements(access.dims & nested_))};
    const bool isShifted = tiling_.bands[0].peeled && (access.dims & tiling_.bands[0].dims) != 0;
    for (int i = 0; i < count(tiling_.bands); ++i) {
      const AccessPattern& pattern = requests.patterns[i] =
          AccessPattern(work_, access, dimsOf(i, access.dims));
      if (!pattern.varies && !(isShifted && i == 1)) continue;
      requests.divisions += pattern.breaks * addPacks(requests, access, i);
      requests.guarded |= guarded_[i];
    }
    for (const int dim : dimsIn(access.dims & nested_)) {
      if (access.strides[dim] != 1) continue;
      const int64_t extent = work_.domain.dims[dim].extent;
      const int64_t vector = std::gcd(extent, kNestedVector);
      if (AccessPattern(work_, access, dimBit(dim)).serves(vector)) requests.width = real(vector);
    }
    requests.width = std::min(requests.width, real(kMaxAlignment / access.elementBytes));
    return requests;
  }

  /// A thread fills shared memory from its own tile, and then copies a share of the block's.
  void addStaged(const Access& access, StagedStore store) {
    const Band& dense = tiling_.bands[store.band];
    Requests requests{.elements = tileOf(access.dims), .width = real(store.width)};
    for (int i = 0; i < count(tiling_.bands); ++i)
      requests.patterns[i] = AccessPattern(work_, access, tiling_.bands[i].dims);
    const int64_t pitch = store.isFlat ? work_.domain.elements(dense.dims) : dense.perBlock();
    const double fills = requests.elements / real(std::gcd(dense.vector, pitch));
    const Band& first = tiling_.bands[0];
    const int64_t step = first.vector * (store.band == 0 ? 1 : pitch) * access.elementBytes;
    const int64_t words = (store.isFlat ? step : paddedStep(step)) / std::gcd<int64_t>(step, 4);
    const auto conflicts = real(std::min(std::gcd(words, kWarpSize), first.threads));
    const double lines = std::ceil(kWarpSize * requests.width * access.elementBytes / kLineBytes);
    const double steps = stepsOf(access.dims);
    issue(fills + requests.elements / 2 + k_.perStagedStore * requests.count(), steps);
    tally_.cacheCycles +=
        steps * (fills * conflicts + requests.count() * lines * k_.cyclesPerStagedLine);
    tally_.sharedBytes += requests.elements * real(tiling_.threads()) * access.elementBytes;
    tally_.barriers += steps;
    otherRegisters_ += k_.perLateWord * requests.count();
    addTraffic(access, requests, 1, 0);
  }

  void add(const Access& access) {
    if (const auto store = stagedStoreFor(work_, tiling_, access)) return addStaged(access, *store);
    const Requests requests = requestsFor(access);
    const double steps = stepsOf(access.dims);
    const double loads = passesOf(access.dims, access.passes, rereads_);
    const double unpacking = access.elementBytes >= 4 ? 0 : access.writes ? 0.5 : 1;
    const double perRequest = k_.perRequest + (requests.guarded ? k_.perGuard : 0);
    tally_.largestTile = std::max(tally_.largestTile, tileOf(access.dims));
    issue((perRequest * requests.count() + k_.perDivision * requests.divisions) * loads, steps);
    issue(unpacking * requests.elements * passesOf(access.dims, access.passes, isRedone()), steps);
    if (tiling_.bands[0].peeled && requests.unalignedLanes == 0)
      issue(k_.perPeeledElement * peeledEdges() * requests.elements * loads, steps);
    issue((k_.perUnalignedPack + k_.perUnalignedByte * requests.width * access.elementBytes) *
              requests.unalignedPacks() * loads,
          steps);

    const bool isNarrow = requests.width * access.elementBytes < 8 && access.bytes > kL1Bytes;
    const double cycles = k_.cyclesPerLine * linesPerRequest(access, requests) +
                          (isNarrow ? k_.cyclesPerNarrowRequest : 0);
    tally_.cacheCycles += requests.count() * loads * steps * cycles;
    const bool canStash = (tally_.hasSecondPass ? loads > 1 : steps > 1) && !access.writes &&
                          requests.unalignedLanes == 0 &&
                          requests.width * access.elementBytes == kMaxAlignment;
    if (canStash)
      tally_.stashBytesPerStep += requests.count() * kMaxAlignment * real(tiling_.threads());
    addTraffic(access, requests, loads, canStash ? tiling_.stashedSteps / real(steps_) : 0);
    addRegisters(access, requests);
  }

  /// The cache lines that one instruction of one warp touches. A store pays for every other sector.
  [[nodiscard]] double linesPerRequest(const Access& access, const Requests& requests) const {
    const double unit = access.writes ? 2 * kSectorBytes : kLineBytes;
    double lanesLeft = kWarpSize;
    double pieces = 1;
    double span = requests.width * access.elementBytes;
    for (int i = 0; i < count(tiling_.bands); ++i) {
      const Band& band = tiling_.bands[i];
      const double lanes = std::min(lanesLeft, real(band.threads));
      lanesLeft /= lanes;
      const double step = requests.spacing[i] * access.elementBytes;
      if (step < span + unit) {
        span += step * (lanes - 1);
      } else {
        pieces *= lanes;
      }
    }
    return pieces * std::max(1.0, span / unit);
  }

  [[nodiscard]] Run runOf(const Access& access) const {
    struct Step {
      int64_t stride;
      int64_t taken;
    };
    std::array<Step, kMaxLoops> steps;
    auto end = steps.begin();
    std::array<int64_t, 3> left{};
    for (int i = 0; i < count(tiling_.bands); ++i) left[i] = tiling_.bands[i].perCluster();
    for (auto dim = work_.order.rbegin(); dim != work_.order.rend(); ++dim) {
      const int64_t extent = work_.domain.dims[*dim].extent;
      int64_t taken = (nested_ & dimBit(*dim)) != 0 ? extent : 1;
      for (int i = 0; i < count(tiling_.bands); ++i) {
        if ((dimsOf(i, access.dims) & dimBit(*dim)) == 0) continue;
        taken = std::min(left[i], extent);
        left[i] = left[i] <= extent ? 1 : ceilDiv(left[i], extent);
      }
      if (access.strides[*dim] != 0) *end++ = {std::abs(access.strides[*dim]), taken};
    }
    std::ranges::sort(steps.begin(), end, {}, &Step::stride);
    int64_t run = 1;
    for (const auto& [stride, taken] : std::span(steps.begin(), end)) {
      if (stride > run && real(stride - run) >= kSectorBytes / 2.0 / access.elementBytes)
        return {run, stride % (kSectorBytes / access.elementBytes) == 0};
      run = std::max(run, stride * taken);
    }
    return {run, true};
  }

  void addTraffic(const Access& access, const Requests& requests, double passes, double stashed) {
    double readers = 1;
    double bytes = access.bytes;
    for (int i = 0; i < count(tiling_.bands); ++i) {
      const Band& band = tiling_.bands[i];
      if (!requests.patterns[i].varies && !access.writes)
        readers *= real(band.clusters() * band.cluster);
      if ((access.dims & band.dims) == band.dims)
        bytes *= real(band.extent) / real(work_.domain.elements(band.dims));
    }
    // Memory serves short runs badly.
    const Run run = runOf(access);
    const double runBytes = real(run.elements * access.elementBytes);
    const double waste = runBytes >= access.bytes ? 1 : std::max(1.0, kSectorBytes / runBytes);
    const bool splitsSectors = access.writes && 2 * runBytes >= kSectorBytes && !run.isAligned;
    const double overhead = k_.runOverheadBytes + (splitsSectors ? k_.splitSectorBytes : 0);
    tally_.memoryBytes += bytes * std::pow(waste, access.writes ? 0.75 : 0.5) *
                          (1 + overhead / std::max(runBytes, real(kSectorBytes)));
    if (bytes < kL1Bytes) readers = std::min(readers, real(device_.multiprocessors));
    const double again = (passes - 1) * (1 - stashed);
    tally_.cacheBytes += bytes * waste * readers * (1 + again);
    // L2 takes each part of a sector that is written by itself as a whole one.
    const double part = requests.width * access.elementBytes;
    const double apart = std::min(requests.spacing[0] * access.elementBytes, real(kSectorBytes));
    if (access.writes && apart > part)
      tally_.cacheBytes += k_.partialStore * bytes * (apart / part - 1);
    tally_.rereadBytes += bytes * again;
    tally_.reusedBytes += passes > 1 ? bytes * (1 - stashed) : 0;
    if (!access.writes && bytes >= kL1Bytes)
      waitingPasses_ |= rereads_ ? access.passes : access.passes & -access.passes;
  }

  void addRegisters(const Access& access, const Requests& requests) {
    otherRegisters_ += std::min(requests.count(), 16.0) *
                       (k_.perAddress + (requests.guarded ? k_.perGuardedAddress : 0));
    if (tiling_.bands[0].peeled) otherRegisters_ += k_.perPeeledRequest * requests.count();
    if (access.writes) return;
    const double words = requests.count() * std::ceil(requests.width * access.elementBytes / 4);
    const double floats = requests.elements * std::max(1, access.elementBytes / 4);
    if (steps_ > 1 && stepsOf(access.dims) == 1) {
      // What is loaded after the only loop takes the registers that the loop has left.
      if (rereads_ && (access.passes & 1) == 0 && work_.passes() == 1) return;
      otherRegisters_ += k_.perLastingValue * floats;
    } else if ((access.passes & 1) != 0 || tiling_.loadsEarly) {
      // The compiler interleaves the loads of a nested loop with their uses.
      loadedWords_ += (access.dims & nested_) != 0 ? std::min(words, 32.0) : words;
    } else {
      otherRegisters_ += k_.perLateWord * words;
    }
    if (rereads_ || std::popcount(access.passes) == 1) return;
    heldFloats_ += floats;
    largestHeld_ = std::max(largestHeld_, floats);
  }

  void add(const Collective& collective) {
    const int position = tiling_.bands[0].dims == collective.combined ? 0 : 1;
    if (position >= count(tiling_.bands)) return;
    const Band& band = tiling_.bands[position];
    const bool scans = work_.domain.scan != kNoTensor;
    const double stretches = scans && band.threads > 1 ? real(band.unroll) : 1;
    const double states = tileOf(collective.kept) * stretches;
    const double words = states * collective.words;
    const double bytes = states * 4 * real(ceilPowerOfTwo(collective.words));
    const double joins = states * (collective.words == 1 ? 1 : kInstructionsPerTupleJoin);
    const int64_t stride = position == 0 ? 1 : tiling_.bands[0].threads;
    const bool shuffles = tiling_.threads() % kWarpSize == 0 && kWarpSize % stride == 0;
    const double lanes = shuffles ? real(std::gcd(band.threads, kWarpSize / stride)) : 1;
    const double teams = real(tiling_.threads()) / real(band.threads);
    const double rounds = collective.combiner == Combiner::Moments ? 2 : 1;
    const double times = scans ? bandSteps_[position] : stepsOf(collective.kept);

    double instructions = std::log2(lanes) * k_.perJoinStep * words;
    double latency = std::log2(lanes) * k_.shuffle * rounds;
    if (real(band.threads) > lanes) {
      instructions += k_.perJoinStep * (5 + 3 * words);
      latency += k_.blockExchange * rounds;
      tally_.barriers += rounds * times;
      tally_.sharedBytes += real(tiling_.threads()) / lanes * bytes;
    }
    if (band.cluster > 1) {
      instructions += real(band.cluster) * (words + joins);
      latency +=
          tiling_.blocks() <= device_.multiprocessors ? k_.loneClusterExchange : k_.clusterExchange;
      tally_.sharedBytes += real(band.cluster) * teams * bytes;
    }
    if (band.blocks > 1) {
      const double gathered = real(band.blocks) * states / real(band.threads);
      const bool inTwoSteps = gathered > kMaxGatheredPartials;
      instructions += std::min(gathered, real(kMaxGatheredPartials)) * (words + joins) / states;
      tally_.cacheBytes +=
          real(tiling_.blocks()) * teams * bytes * (inTwoSteps ? 3 : real(band.blocks));
      tally_.sharedBytes += teams * bytes;
      gatheredInPass_[collective.pass] += gathered;
    }
    issue(instructions, times);
    if (collective.words > 1 && bandSteps_[position] > 1) issue(joins, bandSteps_[position]);
    if (guarded_[position])
      issue(k_.perGuard / 2 * states / stretches * real(band.unroll) * rounds,
            bandSteps_[position] * times);
    tally_.exchangeTime += latency * times;
    otherRegisters_ += k_.perLastingValue * (bandSteps_[position] > 1 ? words : states);
  }

  const Work& work_;
  const Tiling& tiling_;
  const DeviceDescription& device_;
  const CostCoefficients& k_;
  DimSet nested_;
  DimSet loose_;
  DimSet columns_;
  bool rereads_;  ///< each pass loads its inputs again
  int64_t steps_;
  bool guardsAll_;  ///< of a peeled tile, and not only its ends
  std::array<double, 3> bandSteps_{};
  std::array<bool, 3> guarded_{};

  Tally tally_;
  double loadedWords_ = 0;
  double heldFloats_ = 0;
  double largestHeld_ = 0;
  double otherRegisters_ = 0;
  double temporaries_ = 0;
  PassSet waitingPasses_ = 0;
  std::array<double, kMaxCollectivesInKernel + 1> gatheredInPass_{};  ///< partials, by one thread
};

}  // namespace

Tally tally(const Work& work, const Tiling& tiling, Sizes sizes, const DeviceDescription& device,
            const CostCoefficients& coefficients) {
  return Tallier(work, tiling, sizes, device, coefficients).run();
}

}  // namespace braze
