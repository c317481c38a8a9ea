// A small Program whose exact results are known, for tests of what surrounds a kernel.
#pragma once

#include <cstdint>

#include "runtime/program.h"

namespace braze::test {

/// The sums of the rows of a float32 matrix, times `factor`. Each factor gives another kernel.
[[nodiscard]] Fusion rowSums(int factor, int64_t rows = 6, int64_t columns = 64);

/// Calls a Program of `rowSums(factor)` once, and expects the right result.
void expectRowSums(const Program& program, int factor, DeviceIndex device,
                   bool deterministic = false);

}  // namespace braze::test
