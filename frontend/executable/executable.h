// A routine and one signature, as data: a flat list of steps over numbered buffers.
//
// Views, size arithmetic and control flow have all been folded into the steps' operands.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "frontend/call/assembly.h"
#include "frontend/call/launcher.h"
#include "frontend/call/scalar_source.h"
#include "frontend/graph/routine.h"

namespace braze::frontend {

inline constexpr int kNoBuffer = -1;
/// That of PyTorch's allocator on a GPU. Libraries choose their kernels by alignment.
inline constexpr int kBufferAlignment = 512;

struct Buffer {
  int64_t bytes = 0;
  int firstStep = -1;    ///< which makes it, unless an argument brings it
  int lastStep = -1;     ///< which uses it
  int leaf = -1;         ///< of the signature: the argument whose first element it starts at
  int misalignment = 0;  ///< of an argument, from kBufferAlignment
  bool isResult = false;
  bool isWritten = false;  ///< in place

  [[nodiscard]] bool isArgument() const { return leaf >= 0; }
};

/// A tensor within a buffer. One without elements has no buffer.
struct TensorRef {
  int buffer = kNoBuffer;
  c10::ScalarType dtype = c10::kFloat;
  c10::DimVector sizes;
  c10::DimVector strides;
  int64_t offset = 0;  ///< in elements
  bool requiresGrad = false;
  bool isView = false;  ///< to autograd

  /// A new tensor on `storage`, in which the buffer starts at the element `start`.
  [[nodiscard]] at::Tensor on(c10::Storage storage, int64_t start = 0) const;
  [[nodiscard]] bool hasLayoutOf(const at::Tensor& tensor) const;
};

/// The kernels of a group, or else one of PyTorch's operators.
struct Step {
  std::string name;
  int instruction = 0;  ///< of the routine, which it is all or part of
  std::vector<TensorRef> operands;
  std::vector<TensorRef> results;

  std::shared_ptr<const Launcher> kernels;
  std::vector<ScalarSource> scalars;

  BoxedCall call;
  Assembly arguments;  ///< of `call`, from the operands

  /// Gives a tensor for each result. Kernels take `launch`, which lacks only their inputs.
  [[nodiscard]] Tensors run(Tensors tensors, FusionArguments launch) const;
};

/// One of the signature's tensors on the device.
struct Argument {
  int leaf;
  int buffer;
  int64_t offsetBytes;  ///< Arguments that overlap share a buffer.
  int parameter = -1;   ///< of the routine, if the call held the last reference to it
};

struct Executable {
  c10::Device device = c10::kCPU;
  std::vector<Argument> arguments;
  std::vector<std::pair<int, int>> repeats;  ///< pairs of leaves that are one object
  std::vector<int> donatedLeaves;            ///< which a call must hold the only references to
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<TensorRef> resultTensors;
  Assembly results;
  std::vector<int> bumpedLeaves;  ///< each as often as a call bumps its version
  int unfused = 0;                ///< what a call adds to those counters
  int fallbacks = 0;

  /// Roughly, since an operator may launch several kernels, or none.
  [[nodiscard]] int launches() const;
  /// Its operands, with each buffer at the address that is given for it.
  [[nodiscard]] Tensors operandsOf(const Step& step,
                                   c10::function_ref<uintptr_t(int)> addressOf) const;
};

[[nodiscard]] inline uintptr_t addressOf(const at::Tensor& tensor) {
  return reinterpret_cast<uintptr_t>(tensor.const_data_ptr());
}

/// The tensors among `values`, and in their lists and tuples, that are defined.
[[nodiscard]] Tensors tensorsIn(c10::ArrayRef<c10::IValue> values);

[[nodiscard]] std::string toString(const Executable& executable);

}  // namespace braze::frontend
