// What PyTorch's libraries look at, besides their operands.
#pragma once

#include <c10/cuda/CUDAStream.h>

#include <optional>

#include "frontend/call/signature.h"

namespace braze::frontend {

/// Adds every setting by which an operator may choose its kernels.
void addLibrarySettings(Signature& signature);

/// PyTorch keeps one of each for every thread and stream, and allocates it in the first product.
enum class Workspace : uint8_t { Cublas, CublasLt };

/// That of this thread and the current stream.
[[nodiscard]] uintptr_t addressOf(Workspace workspace);
[[nodiscard]] std::optional<Workspace> workspaceAt(uintptr_t address, c10::cuda::CUDAStream stream);
void dropWorkspaces(c10::cuda::CUDAStream stream);

}  // namespace braze::frontend
