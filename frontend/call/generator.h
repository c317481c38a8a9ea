// Where kernels' random numbers come from.
#pragma once

#include <ATen/core/Tensor.h>

#include "codegen/generate.h"

namespace braze::frontend {

inline constexpr uint64_t kOffsetsPerStream = 4;

struct RandomDraw {
  RandomState state;
  at::Tensor snapshot;  ///< what `state` points into, if anything
};

/// Advances the device's generator by `streams`. Two draws give the numbers that one draw of both
/// gives, so grouping changes none. If the draw is to be used `again`, it stays valid after the
/// replay of the CUDA graph that is being captured.
[[nodiscard]] RandomDraw drawRandom(c10::Device device, int streams, bool again);

}  // namespace braze::frontend
