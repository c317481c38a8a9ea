#include "scheduler/cost_model.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "scheduler/product_tiling.h"
#include "scheduler/tally.h"

namespace braze {
namespace {

constexpr double kMaxRegisters = 255;
constexpr double kMaxTile = 1024;
/// Longer code takes long to compile, and overflows the instruction cache.
constexpr double kMaxUnrolledInstructions = 6000;
/// An estimate above this may be far too low, and spills then cost many times the kernel.
constexpr double kSafeRegisters = 128;
constexpr double kWorstSpills = 2;

/// Limits that are close to each other both slow a kernel.
double softMaximum(std::initializer_list<double> times, double power) {
  double sum = 0;
  for (const double time : times) sum += std::pow(time, power);
  return std::pow(sum, 1 / power);
}

double residentBlocks(double warps, double registers, double sharedBytes,
                      const DeviceDescription& device) {
  return std::max(
      1.0,
      std::floor(std::min(
          {static_cast<double>(device.blocksPerMultiprocessor),
           device.threadsPerMultiprocessor / (warps * kWarpSize),
           device.registersPerMultiprocessor / (8 * std::ceil(registers / 8) * warps * kWarpSize),
           device.sharedBytesPerMultiprocessor / (sharedBytes + kReservedSharedBytes)})));
}

}  // namespace

double estimate(const Work& work, const Tiling& tiling, Sizes sizes,
                const DeviceDescription& device, const CostCoefficients& k) {
  if (tiling.product) return productMicroseconds(work, tiling, device);
  const Tally counts = tally(work, tiling, sizes, device, k);
  const double leastResident = std::max(1, tiling.residentBlocks);
  if (counts.largestTile > kMaxTile || (counts.sharedBytes + kReservedSharedBytes) * leastResident >
                                           device.sharedBytesPerMultiprocessor) {
    return std::numeric_limits<double>::infinity();
  }
  const auto blocks = static_cast<double>(tiling.blocks());
  const auto steps = static_cast<double>(tiling.steps());
  const double warps = std::ceil(static_cast<double>(tiling.threads()) / kWarpSize);
  const double available = std::min(
      kMaxRegisters, device.registersPerMultiprocessor / (warps * kWarpSize * leastResident));
  const double spills = std::max(0.0, counts.registers - available) * steps;
  const double instructions = counts.instructions + k.perSpill * spills;
  const double resident = residentBlocks(warps, std::min(counts.greedyRegisters, available),
                                         counts.sharedBytes, device);

  // A cluster needs room in one group of multiprocessors, and keeps it until its last block ends.
  const auto cluster = static_cast<double>(tiling.clusterBlocks());
  const double multiprocessors = device.multiprocessors * (cluster > 2 ? 1 - k.clusterLoss : 1);
  const double busiest = std::ceil(blocks / multiprocessors);
  const double waves = std::max(1.0, busiest / resident);
  const double together = std::min(busiest, resident);
  const double cycle = 1 / device.cyclesPerMicrosecond;
  const double bandwidth = device.bytesPerMicrosecond * k.usableBandwidth;

  // A later pass finds in L2 what the running blocks read, as far as that fits.
  const double missed = std::clamp(
      k.l2Pressure * counts.reusedBytes / waves / static_cast<double>(device.l2Bytes) - 0.5, 0.0,
      1.0);
  const double memory =
      (counts.memoryBytes + counts.rereadBytes * std::lerp(k.l2HitCost, 1.0, missed)) / bandwidth;
  const double cacheBytes = counts.cacheBytes + k.spillBytes * spills * warps * kWarpSize * blocks;
  const double cache = std::max(cacheBytes / bandwidth / k.l2Speedup,
                                cacheBytes / blocks * busiest / k.bytesPerCycle * cycle);
  const double issue = busiest * warps * instructions / k.issuesPerCycle * cycle;
  const double lines = busiest * warps * counts.cacheCycles * cycle;
  const double lifetime =
      k.blockStart + counts.memoryWaits * k.memoryLatency + counts.exchangeTime +
      instructions * std::max(k.cyclesPerDependentInstruction, warps / 4) * cycle;
  const double steady = softMaximum(
      {memory, cache, issue, lines, waves * lifetime, blocks * k.blockDispatch}, k.softness);

  // Blocks that start together load together and then compute together; the last ones run with the
  // GPU half idle; and few blocks cannot cover for each other's barriers.
  const double exposed =
      k.exposedShare * issue / (waves * std::sqrt(steps)) + counts.exchangeTime / steps;
  const double tail = k.tailShare * steady / waves * (waves > 1 ? 1 + std::ceil(waves) - waves : 0);
  const double stalls =
      steady *
      ((counts.barriers > 0 ? k.barrierStall : 0) + k.clusterStall * std::log2(cluster) / 3) /
      together;
  const double fixed = k.launch + (tiling.isCooperative() ? k.cooperativeLaunch : 0) +
                       counts.gridExchangeTime +
                       k.perUnrolledInstruction * counts.unrolledInstructions;
  const double bloat = std::max(1.0, counts.unrolledInstructions / kMaxUnrolledInstructions) *
                       std::clamp(counts.registers / available, 1.0, kWorstSpills) *
                       (1 + std::max(0.0, counts.registers - kSafeRegisters) / kMaxRegisters);
  return bloat * (fixed + steady + exposed + tail + stalls);
}

}  // namespace braze
