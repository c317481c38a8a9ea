#pragma once

#include <cstdint>
#include <vector>

namespace braze {

/// How the copy engine cuts a tensor of 2-byte elements into boxes, which it stores with the
/// 128-byte swizzle. A launch joins this with the tensor's address.
struct TensorMap {
  struct Axis {
    int64_t extent;
    int64_t strideBytes;
    int64_t box;
  };

  static constexpr int kBytes = 128;  ///< as a parameter

  std::vector<Axis> axes;  ///< the dense one first
  int input = 0;           ///< of the kernel's Fusion
  int64_t byteOffset = 0;
  int parameter = 0;
};

}  // namespace braze
