#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/SmallVector.h>

#include <optional>
#include <span>
#include <vector>

#include "frontend/call/generator.h"
#include "runtime/program.h"

namespace braze::frontend {

using Tensors = c10::SmallVector<at::Tensor, 8>;

/// The arguments of one call of a concrete Fusion, in its order.
struct FusionArguments {
  c10::SmallVector<const at::Tensor*, 16> inputs;
  c10::SmallVector<Number, 8> scalars;
  /// Drawn from PyTorch's generator unless it is given.
  std::optional<RandomDraw> random;
  bool redraws = false;  ///< a backward pass will draw the same numbers
  /// The written inputs whose version is to stay.
  std::span<const int> writtenUnseen;
  std::vector<ScalarParameter>* capturedScalars = nullptr;  ///< see CallArguments
};

enum class Engine : uint8_t {
  Kernels,    ///< on the GPU, or on the emulator for CPU tensors
  Reference,  ///< the reference evaluator, for CPU tensors
};

/// Runs a concrete Fusion on at::Tensors, with PyTorch's allocator, stream and generator.
class Launcher {
 public:
  Launcher(Fusion concrete, c10::Device device, Engine engine, const Schedule* schedule = nullptr);

  /// Returns a tensor for each output of the Fusion, undefined for one that overwrites an input.
  /// The inputs have the layouts that the Fusion was made for.
  [[nodiscard]] Tensors run(FusionArguments& arguments) const;

  /// Whether an input that the Fusion overwrites may share memory with another.
  [[nodiscard]] bool writesOverlap(const FusionArguments& arguments) const;

  [[nodiscard]] const std::vector<int>& writtenInputs() const { return written_; }
  [[nodiscard]] int randomStreams() const { return randomStreams_; }
  [[nodiscard]] const Fusion& fusion() const { return program_ ? program_->fusion() : settled_; }
  [[nodiscard]] const std::optional<Program>& program() const { return program_; }

 private:
  struct Allocation {
    TensorLayout layout;
    c10::ScalarType dtype;
    bool fresh;
  };

  c10::Device device_;
  std::optional<Program> program_;
  Fusion settled_;  ///< for the reference evaluator
  std::vector<Allocation> outputs_;
  std::vector<int> written_;  ///< positions among the inputs
  int randomStreams_;
};

[[nodiscard]] DeviceIndex toDeviceIndex(c10::Device device);

}  // namespace braze::frontend
