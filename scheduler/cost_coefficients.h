// The constants of the cost model, fitted to the times and register counts of candidates on an
// H200.
#pragma once

namespace braze {

struct CostCoefficients {
  // Registers of one thread, for each word or value of its kind.
  double baseRegisters = 16;
  double perLoadedWord = 1;
  double perLateWord = 0.5;
  double perHeldFloat = 1;
  double perLastingValue = 1;
  double perAddress = 0.3;
  double perGuardedAddress = 0.3;
  double perPackedPass = 8;
  /// How much of the way to the loaded and held values together the compiler goes, given room.
  double registerGreed = 0.3;

  // Instructions.
  double perThread = 20;
  double perRequest = 3;
  double perGuard = 2;
  double perPeeledElement = 2;
  double perDivision = 4;
  double perJoinStep = 2;
  double perSpill = 4;
  double issuesPerCycle = 3.4;
  double cyclesPerDependentInstruction = 2;
  double cyclesPerLine = 1;
  double cyclesPerNarrowRequest = 2;

  // Microseconds.
  double launch = 0.7;
  double cooperativeLaunch = 1;
  double blockStart = 0.2;
  double blockDispatch = 0.0006;
  double memoryLatency = 0.6;
  double shuffle = 0.015;
  double blockExchange = 0.08;
  double clusterExchange = 0.6;
  double gridExchange = 1.5;
  double secondGridExchange = 2;
  double perUnrolledInstruction = 0.0001;

  // Memory.
  double usableBandwidth = 0.9;
  double runOverheadBytes = 8;
  double l2Speedup = 1.6;
  double l2HitCost = 0.3;
  double l2Pressure = 2;
  double bytesPerCycle = 40;  ///< between L2 and one multiprocessor
  double spillBytes = 8;

  // How well a kernel overlaps its parts.
  double softness = 4;  ///< the power of the mean that stands for the slowest limit
  double tailShare = 0.3;
  double exposedShare = 0.5;
  double barrierStall = 0.1;
  double clusterLoss = 0.08;  ///< the share of the multiprocessors that large clusters cannot fill
  double clusterStall = 0.2;
};

}  // namespace braze
