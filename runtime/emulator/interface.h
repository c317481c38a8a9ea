// All that an emulated kernel sees of the emulator. This text is also compiled in front of each
// kernel, so it includes nothing.
#pragma once

namespace emulator {

struct Index {
  unsigned x;
};

/// Takes the place of the driver's opaque form, and has its size.
struct alignas(64) TensorMap {
  static constexpr int kMaxRank = 5;

  const char* base;
  // NOLINTBEGIN(modernize-avoid-c-arrays)
  long long strideBytes[kMaxRank];
  unsigned extents[kMaxRank];
  unsigned box[kMaxRank];
  // NOLINTEND(modernize-avoid-c-arrays)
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
