// The constants of the cost model, from the times and register counts of candidates on an
// H200.
#pragma once

namespace braze {

struct CostCoefficients {
  // Registers of one thread, for each word or value of its kind.
  double baseRegisters = 14.1;
  double perLoadedWord = 0.641;
  double perLateWord = 0.682;
  double perHeldFloat = 0.805;
  double perLastingValue = 0.728;
  double perAddress = 0.0376;
  double perGuardedAddress = 0.101;
  double packedRegisters = 18;
  double perTemporary = 1.34;
  double perGuardedTemporary = 1.05;
  double perPeeledRequest = 0.789;
  /// How much of the way to the loaded and held values together the compiler goes, given room.
  double registerGreed = 0.0399;
  double spillMargin = 1.22;  ///< for what this estimate misses

  // Instructions.
  double perThread = 4.15;
  double perRequest = 0.582;
  double perGuard = 1.1;
  double perPeeledElement = 3.2;
  double perUnalignedPack = 13;
  double perUnalignedByte = 1.6;
  double perStagedStore = 3;
  double perDivision = 4.99;
  double perJoinStep = 2.8;
  double perSpill = 2.15;
  double issuesPerCycle = 8.67;
  double cyclesPerDependentInstruction = 2.68;
  double cyclesPerLine = 0.75;
  double cyclesPerStagedLine = 2.5;
  double cyclesPerNarrowRequest = 2.29;

  // Microseconds.
  double launch = 0.291;
  double cooperativeLaunch = 0.95;
  double blockStart = 0.0397;
  double blockDispatch = 0.000637;
  double memoryLatency = 0.65;
  double shuffle = 0.00321;
  double blockExchange = 0.0125;
  double clusterExchange = 1.3;
  double loneClusterExchange = 0.5;  ///< where each block has a multiprocessor to itself
  double gridExchange = 1.18;
  double secondGridExchange = 0.512;
  double perUnrolledInstruction = 0.000903;

  // Memory.
  double usableBandwidth = 0.95;
  double runOverheadBytes = 11;
  double splitSectorBytes = 20;  ///< for the ends of a written run
  double l2Speedup = 2.7;
  double l2HitCost = 0.345;
  double partialStore = 1.3;
  double l2Pressure = 1.11;
  double bytesPerCycle = 36.8;  ///< between L2 and one multiprocessor
  double spillBytes = 5.13;

  // How well a kernel overlaps its parts.
  double softness = 2.5;  ///< the power of the mean that stands for the slowest limit
  double tailShare = 0.0204;
  double exposedShare = 1.4;
  double barrierStall = 0.00483;
  double clusterLoss = 0.2;  ///< the share of the multiprocessors that large clusters cannot fill
  double clusterStall = 0.0401;
};

}  // namespace braze
