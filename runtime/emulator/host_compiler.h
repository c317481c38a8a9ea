#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/emulator/interface.h"
#include "runtime/kernel_cache.h"
#include "runtime/system/shared_library.h"

namespace braze {

/// A kernel's source compiled as host C++, or why it is not.
struct HostFunction {
  std::shared_ptr<SharedLibrary> library;
  emulator::Entry entry = nullptr;
  std::string error;
};

/// Takes what the disk cache has, and compiles the rest into a few libraries: starting the compiler
/// and the linker costs more than a kernel does. Throws Error if there is no compiler.
[[nodiscard]] std::vector<HostFunction> compileForHost(const KernelCodes& codes);

/// The first line of the compiler's `--version`. It is BRAZE_CXX, or else `c++`.
[[nodiscard]] const std::string& hostCompilerVersion();

}  // namespace braze
