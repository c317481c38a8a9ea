// NVRTC needs no GPU and no driver. It is opened at run time: the copy in BRAZE_NVRTC, PyTorch's,
// or the toolkit's. Everything here throws Error if there is none.
#pragma once

#include <cstdint>
#include <string>

#include "runtime/kernel.h"

namespace braze {

enum class BinaryFormat : uint8_t { Cubin, Ptx };

struct CompiledKernel {
  std::string binary;
  int registers = 0;  ///< of one thread; a cubin's only
  int spilledBytes = 0;
};

/// For sm_`architecture`. Throws InternalError, with NVRTC's log, if the kernel does not compile.
[[nodiscard]] CompiledKernel compileKernel(const KernelCode& code, int architecture,
                                           BinaryFormat format);

/// What the driver loads on sm_`architecture`, from the disk cache if it is there: a cubin, or PTX
/// for a GPU that is newer than NVRTC.
[[nodiscard]] std::string loadableBinary(const KernelCode& code, int architecture);

[[nodiscard]] std::string nvrtcVersion();
[[nodiscard]] std::string nvrtcPath();

}  // namespace braze
