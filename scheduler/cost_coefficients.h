// The constants of the cost model, fitted to the times and register counts of candidates on an
// H200.
#pragma once

namespace braze {

struct CostCoefficients {
  // Registers of one thread, for each word or value of its kind.
  double baseRegisters = 14.1;
  double perLoadedWord = 0.7;
  double perLateWord = 0.509;
  double perHeldFloat = 0.867;
  double perLastingValue = 0.846;
  double perAddress = 0.0354;
  double perGuardedAddress = 0.105;
  double packedRegisters = 20;
  double perTemporary = 0.998;
  double perGuardedTemporary = 1.05;
  double perPeeledRequest = 0.76;
  /// How much of the way to the loaded and held values together the compiler goes, given room.
  double registerGreed = 0.0498;
  double spillMargin = 1.2;  ///< for what this estimate misses

  // Instructions.
  double perThread = 5.53;
  double perRequest = 1.01;
  double perGuard = 1.47;
  double perPeeledElement = 4.21;
  double perDivision = 4.7;
  double perJoinStep = 1.14;
  double perSpill = 3.06;
  double issuesPerCycle = 9.02;
  double cyclesPerDependentInstruction = 2.58;
  double cyclesPerLine = 0.838;
  double cyclesPerNarrowRequest = 2.2;

  // Microseconds.
  double launch = 0.28;
  double cooperativeLaunch = 1.08;
  double blockStart = 0.0409;
  double blockDispatch = 0.00065;
  double memoryLatency = 0.386;
  double shuffle = 0.00373;
  double blockExchange = 0.0211;
  double clusterExchange = 0.77;
  double gridExchange = 1.2;
  double secondGridExchange = 1.19;
  double perUnrolledInstruction = 0.000848;

  // Memory.
  double usableBandwidth = 0.95;
  double runOverheadBytes = 12.4;
  double l2Speedup = 2.73;
  double l2HitCost = 0.266;
  double l2Pressure = 1.23;
  double bytesPerCycle = 36.8;  ///< between L2 and one multiprocessor
  double spillBytes = 4.96;

  // How well a kernel overlaps its parts.
  double softness = 2.5;  ///< the power of the mean that stands for the slowest limit
  double tailShare = 0.0306;
  double exposedShare = 2;
  double barrierStall = 0.00752;
  double clusterLoss = 0.193;  ///< the share of the multiprocessors that large clusters cannot fill
  double clusterStall = 0.0448;
};

}  // namespace braze
