// All that an emulated kernel sees of the emulator. This text is also compiled in front of each
// kernel, so it includes nothing.
#pragma once

namespace emulator {

struct Index {
  unsigned x;
};

struct Interface {
  // Those of the CUDA thread that runs now.
  Index thread;
  Index block;
  Index threads;
  Index blocks;
  char* shared;

  void (*blockSync)();
  unsigned (*shuffle)(unsigned value, unsigned fromLane);
  void (*clusterArrive)();
  void (*clusterWait)();
  void* (*mapShared)(void* address, int rank);
  void (*gridSync)();
  void (*checkAccess)(const void* address, int bytes, bool write);
  void (*failAssertion)(const char* message);
};

/// Runs one CUDA thread. `arguments[i]` points to parameter i.
using Entry = void (*)(void** arguments);

}  // namespace emulator
