// The concrete Fusions that the microbenchmarks compile and run, all in bfloat16.
#pragma once

#include <cstdint>
#include <vector>

#include "csrc/ir/fusion.h"

namespace braze::micro {

using MakeFusion = Fusion (*)(int64_t rows, int64_t columns);

/// A row-major input.
TensorView input(Fusion& fusion, const std::vector<int64_t>& sizes);

Fusion biasSigmoid(int64_t rows, int64_t columns);
Fusion rowDot(int64_t rows, int64_t columns);
Fusion columnDot(int64_t rows, int64_t columns);
Fusion addLayerNorm(int64_t rows, int64_t columns);
Fusion maskedSoftmax(int64_t rows, int64_t columns);

}  // namespace braze::micro
