// Runs an Executable's steps under capture, so that nothing is computed and any address will do.
#pragma once

#include <c10/cuda/CUDAStream.h>

#include <optional>
#include <variant>
#include <vector>

#include "frontend/executable/library_state.h"
#include "frontend/executable/memory_plan.h"
#include "frontend/executable/recorder.h"
#include "runtime/executable/capture.h"

namespace braze::frontend {

/// What a launch of a graph has to be told.
namespace base {
struct Buffer {
  int index;
};
/// Memory that an operator takes and frees by itself.
struct Temporary {};
struct Arena {};
struct Seed {};
struct Offset {};
struct Scalar {
  ScalarSource source;
  DataType dtype;
};
}  // namespace base
using Base = std::variant<base::Buffer, base::Temporary, base::Arena, Workspace, base::Seed,
                          base::Offset, base::Scalar>;

/// Addresses for two dry runs. All overlap in a block or two of real memory, which is there only
/// since the driver checks the ranges of copies and fills.
class StandInMemory {
 public:
  /// It allocates for the current stream.
  explicit StandInMemory(const Executable& executable);

  struct Place {
    uintptr_t address;
    c10::Storage block;
  };

  /// Starts the first or the second run. Their requests must be the same.
  void restart(bool isSecond);
  /// Each request's two addresses have a distance that no other's have.
  [[nodiscard]] Place place(int64_t bytes);
  /// Likewise for a number.
  [[nodiscard]] uint64_t number();

 private:
  c10::cuda::CUDAStream stream_;
  std::vector<c10::Storage> blocks_;
  int64_t leastBytes_ = 0;
  int64_t requests_ = 0;
  bool isSecond_ = false;
};

struct DryRun {
  struct Placement {
    Base base;
    uint64_t value;
    int64_t bytes = 0;
  };
  struct StepNotes {
    int endNode = 0;
    std::vector<Placement> placements;
    std::vector<ScalarParameter> scalars;
  };

  CapturedGraph graph;
  std::vector<StepNotes> steps;
};

/// None if a step cannot be captured. It adds all such to `obstacles`.
[[nodiscard]] std::optional<DryRun> dryRun(const Executable& executable, Piece piece,
                                           StandInMemory& memory, Obstacles& obstacles);

}  // namespace braze::frontend
