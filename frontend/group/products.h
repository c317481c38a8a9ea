// Which of a group's matrix products PyTorch is to run.
#pragma once

#include <c10/core/Device.h>

#include <vector>

#include "csrc/ir/fusion.h"
#include "frontend/graph/routine.h"
#include "frontend/group/tracer.h"

namespace braze::frontend {

[[nodiscard]] bool isProduct(const c10::FunctionSchema& schema);

/// The positions of the instructions that are products, or hold one in their blocks.
[[nodiscard]] std::vector<int> productsIn(const Routine& routine);

/// The products that a group of `routine` leaves to PyTorch for such arguments, if any.
[[nodiscard]] Refusal chooseProducts(const Routine& routine, const Stack& arguments);

/// A product that was translated.
struct TracedProduct {
  /// `result` is what the translation of the instruction at `position` has just given.
  TracedProduct(int position, TensorView result);

  int instruction;
  TensorId sum;
};

/// The instructions of those `products` of `fusion` that cuBLAS should compute.
[[nodiscard]] std::vector<int> leftToLibrary(const Fusion& fusion,
                                             const std::vector<TracedProduct>& products,
                                             c10::Device device, bool needsGradients);

}  // namespace braze::frontend
