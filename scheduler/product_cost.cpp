// The cost model of tiled products. docs/matmul.md describes it.
#include <algorithm>
#include <cmath>
#include <limits>

#include "csrc/base/arithmetic.h"
#include "scheduler/product_tiling.h"

namespace braze {
namespace {

// Times are in microseconds.
constexpr double kLaunch = 2.0;
constexpr double kFirstTile = 1.5;
constexpr double kEpilogueLoad = 1.0;
constexpr double kCyclesPerTile = 250;
/// The part of the shorter of two activities that adds to the longer, where they run side by side.
constexpr double kLeastExposed = 0.25;
constexpr double kUsableBandwidth = 0.85;
constexpr double kInstructionsPerCycle = 110;
constexpr double kBytesPerCycle = 44;  ///< between L2 and one multiprocessor
constexpr double kOtherSharedBytes = kReservedSharedBytes + 64;

/// Multiplications that one multiprocessor sustains in a cycle of its top clock.
double termsPerCycle(TensorCores cores, int elementBytes) {
  if (cores == TensorCores::None) return elementBytes == 8 ? 24 : 64;
  return cores == TensorCores::Warp ? 620 : 1500;
}

double sideBySide(double a, double b, double exposed) {
  return std::max(a, b) + exposed * std::min(a, b);
}

}  // namespace

double productMicroseconds(const Work& work, const Tiling& tiling,
                           const DeviceDescription& device) {
  const ProductTiling& shape = tiling.product.value();
  const Contraction& contraction = work.products[0];
  const int64_t lines = tiling.bands[0].perCluster() + tiling.bands[1].perCluster();
  const DimSet depthDims = contraction.depthDims();
  const double steps = real(ceilDiv(work.domain.elements(depthDims), shape.depth));
  const double lineBytes = real(shape.depth * contraction.elementBytes);
  const int64_t heldLines = shape.holdsColumns ? tiling.bands[0].perCluster() : 0;
  const double stageBytes = real(lines - heldLines) * lineBytes;
  const int resident = std::max(1, tiling.residentBlocks);
  if (resident *
          (stageBytes * shape.stages + real(heldLines) * lineBytes * steps + kOtherSharedBytes) >
      device.sharedBytesPerMultiprocessor)
    return std::numeric_limits<double>::infinity();

  const double sums = real(tiling.bands[0].perCluster() * tiling.bands[1].perCluster());
  double bytes = 0;
  double epilogue = 0;
  double prologue = 0;
  double waiting = shape.blocks > 0 ? 0 : kFirstTile / resident;
  for (const Access& access : work.accesses) {
    bytes += access.bytes;
    if (!access.writes && access.dims == work.domain.dimsWith(Dim::Role::Row))
      waiting += kEpilogueLoad;
    if ((access.dims & depthDims) == 0) epilogue += 1 + 8 / real(tiling.bands[0].vector);
  }
  for (const Arithmetic& arithmetic : work.arithmetic) {
    const bool isTerm = (arithmetic.dims & tiling.bands[0].dims) != 0 &&
                        (arithmetic.dims & tiling.bands[1].dims) != 0;
    if ((arithmetic.dims & depthDims) == 0) epilogue += arithmetic.instructions;
    if ((arithmetic.dims & depthDims) != 0 && !isTerm) prologue += arithmetic.instructions;
  }

  const double step =
      std::max(sums * real(shape.depth) / termsPerCycle(shape.cores, contraction.elementBytes),
               stageBytes / kBytesPerCycle) +
      prologue * real(lines * shape.depth) / kInstructionsPerCycle;
  const double multiplying = steps * step / device.cyclesPerMicrosecond;
  const double finishing =
      (kCyclesPerTile + sums * epilogue / kInstructionsPerCycle) / device.cyclesPerMicrosecond +
      waiting;
  // One block finishes its tile while another multiplies.
  const double tiles = real(ceilDiv(tiling.blocks(), device.multiprocessors));
  const double exposed = resident > 1 ? std::max(kLeastExposed, 1 / tiles) : 1;
  const double busy = tiles * sideBySide(multiplying, finishing, exposed);

  // A smaller factor that overflows L2 is read again by each wave of blocks.
  const double smaller =
      real(std::min(tiling.bands[0].extent, tiling.bands[1].extent)) * steps * lineBytes;
  if (smaller > real(device.l2Bytes) / 2) bytes += smaller * tiles / resident;
  const double memory = bytes / (device.bytesPerMicrosecond * kUsableBandwidth);
  // The more blocks take turns, the more evenly they load memory.
  return kLaunch + sideBySide(busy, memory, kLeastExposed * 2 / std::max(2, resident));
}

}  // namespace braze
