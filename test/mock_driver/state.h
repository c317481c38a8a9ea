// A stand-in for the CUDA driver that runs nothing, for what no real GPU can be made to do on
// demand. A process that opens it first gets it in place of libcuda.so.1.
#pragma once

#include <cstdint>
#include <vector>

namespace braze::test {

struct MockLaunch {
  int blocks;
  int clusterBlocks = 1;
  bool cooperative = false;
  bool startsEarly = false;
  int sharedBytes = 0;
};

/// The handle of a function points to the number of its parameters, each of which is one word.
struct MockNode {
  void* function;
  std::vector<uint64_t> words;
  bool takesBuffer;
};

/// The library's `mockDriver`.
struct MockDriver {
  bool exclusive = false;
  bool underMps = false;
  bool refusesCooperative = false;
  int version = 13000;
  int residentBlocks = 2;  ///< on each multiprocessor
  bool reportsClocks = true;
  bool captures = false;    ///< on every stream
  void* context = nullptr;  ///< the current one; the primary one is this object's address
  int deviceOfOtherContexts = 0;

  std::vector<MockLaunch> launches;
  void* contextOfLastLaunch = nullptr;

  bool refusesUpdates = false;
  int updates = 0;                   ///< of nodes
  std::vector<MockNode> lastReplay;  ///< as they were when their graph was launched
};

}  // namespace braze::test
