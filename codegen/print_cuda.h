#pragma once

#include "codegen/generate.h"
#include "codegen/kernel.h"
#include "codegen/loops.h"

namespace braze {

/// The kernel as CUDA source with the helpers that it uses, its parameters and its launch sizes.
[[nodiscard]] GeneratedKernel printCuda(const Kernel& kernel, std::string name, int residentBlocks,
                                        const Loops& loops, const SymbolicSizes& sizes);

}  // namespace braze
