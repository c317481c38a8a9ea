// What one thread, and the whole grid, has to do under a Tiling: the counts behind the cost model.
#pragma once

#include "scheduler/cost_coefficients.h"
#include "scheduler/device_description.h"
#include "scheduler/tiling.h"

namespace braze {

struct Tally {
  // Of one thread.
  double instructions = 0;
  double unrolledInstructions = 0;  ///< the size of the code
  double cacheCycles = 0;           ///< that its warp keeps L1 busy
  double exchangeTime = 0;          ///< in shuffles and barriers
  double barriers = 0;
  double memoryWaits = 0;
  double largestTile = 0;
  double registers = 0;
  double greedyRegisters = 0;  ///< that the compiler takes if nothing limits it

  // Of one block.
  double sharedBytes = 0;
  double stashBytesPerStep = 0;  ///< whether or not the Tiling has a stash
  bool hasSecondPass = false;    ///< over the serial loop, so that a stash is no ring

  // Of the grid.
  double memoryBytes = 0;
  double cacheBytes = 0;   ///< from and to L2
  double rereadBytes = 0;  ///< that later passes load again
  double reusedBytes = 0;  ///< the distinct ones among them
  double gridExchangeTime = 0;
};

[[nodiscard]] Tally tally(const Work& work, const Tiling& tiling, Sizes sizes,
                          const DeviceDescription& device, const CostCoefficients& coefficients);

}  // namespace braze
