#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "codegen/generate.h"
#include "csrc/ir/data_type.h"

namespace braze {

/// A kernel's parameter that holds one of a call's scalars.
struct ScalarParameter {
  int kernel;
  int parameter;
  int scalar;
  DataType dtype;
};

/// A word whose low bytes hold `number` as a `dtype`.
[[nodiscard]] uint64_t encodeScalar(const Number& number, DataType dtype);

/// Everything that differs between the calls of one Program.
struct CallArguments {
  std::span<void* const> inputs;
  std::span<void* const> outputs;  ///< one for each Output; unread where it overwrites an input
  std::span<const Number> scalars;
  /// Gives that many bytes, aligned to 16 and not initialised, which stay the call's own until its
  /// kernels have run. Most calls need none; a second request replaces the first.
  std::function<void*(int64_t bytes)> allocateScratch;
  RandomState random;
  void* stream = nullptr;      ///< a CUstream of the Program's device
  bool deterministic = false;  ///< run the first choice, whatever tuning has found
  /// Given by a call that Braze captures for replay, which so counts no launch.
  std::vector<ScalarParameter>* capturedScalars = nullptr;
};

}  // namespace braze
