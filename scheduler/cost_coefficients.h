// The constants of the cost model, fitted to the times and register counts of candidates on an
// H200.
#pragma once

namespace braze {

struct CostCoefficients {
  // Registers of one thread, for each word or value of its kind.
  double baseRegisters = 14.6;
  double perLoadedWord = 0.852;
  double perLateWord = 0.542;
  double perHeldFloat = 0.883;
  double perLastingValue = 1.03;
  double perAddress = 0.0644;
  double perGuardedAddress = 0.278;
  double perPackedPass = 18;
  /// How much of the way to the loaded and held values together the compiler goes, given room.
  double registerGreed = 0.0866;

  // Instructions.
  double perThread = 7.3;
  double perRequest = 1.34;
  double perGuard = 1.33;
  double perPeeledElement = 4.77;
  double perDivision = 4.09;
  double perJoinStep = 1.18;
  double perSpill = 6.98;
  double issuesPerCycle = 8.76;
  double cyclesPerDependentInstruction = 2.57;
  double cyclesPerLine = 0.788;
  double cyclesPerNarrowRequest = 1.86;

  // Microseconds.
  double launch = 0.286;
  double cooperativeLaunch = 0.875;
  double blockStart = 0.0487;
  double blockDispatch = 0.000593;
  double memoryLatency = 0.374;
  double shuffle = 0.00415;
  double blockExchange = 0.0286;
  double clusterExchange = 0.613;
  double gridExchange = 1.15;
  double secondGridExchange = 3.36;
  double perUnrolledInstruction = 0.000767;

  // Memory.
  double usableBandwidth = 0.95;
  double runOverheadBytes = 9.7;
  double l2Speedup = 2.72;
  double l2HitCost = 0.227;
  double l2Pressure = 1.22;
  double bytesPerCycle = 47.5;  ///< between L2 and one multiprocessor
  double spillBytes = 4.52;

  // How well a kernel overlaps its parts.
  double softness = 2.24;  ///< the power of the mean that stands for the slowest limit
  double tailShare = 0.0546;
  double exposedShare = 1.88;
  double barrierStall = 0.0223;
  double clusterLoss = 0.3;  ///< the share of the multiprocessors that large clusters cannot fill
  double clusterStall = 0.0444;
};

}  // namespace braze
