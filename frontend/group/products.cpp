#include "frontend/group/products.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "csrc/base/containers.h"
#include "csrc/base/error.h"
#include "frontend/call/launcher.h"
#include "runtime/options.h"
#include "scheduler/library_products.h"

namespace braze::frontend {

bool isProduct(const c10::FunctionSchema& schema) {
  static constexpr std::array<std::string_view, 6> kNames = {
      "aten::matmul", "aten::mm", "aten::bmm", "aten::addmm", "aten::addmm_", "aten::linear"};
  return contains(kNames, schema.name());
}

std::vector<int> productsIn(const Routine& routine) {
  return filtered(positions(routine.instructions), [&](int i) {
    const Instruction& instruction = routine.instructions[i];
    return (instruction.role == Role::Compute && instruction.schema != nullptr &&
            isProduct(*instruction.schema)) ||
           anyOf(instruction.blocks,
                 [](const Routine& block) { return !productsIn(block).empty(); });
  });
}

Refusal chooseProducts(const Routine& routine, const Stack& arguments) {
  if (productsIn(routine).empty()) return {};
  try {
    ArgumentSet pinned = 0;
    const auto result = trace(routine, arguments, pinned);
    const auto* refusal = std::get_if<Refusal>(&result);
    return refusal != nullptr && refusal->isChoice ? *refusal : Refusal{};
  } catch (const InternalError& error) {
    if (options().strict) throw;
    return {error.what(), productsIn(routine), true};
  }
}

TracedProduct::TracedProduct(int position, TensorView result)
    : instruction(position), sum(result.id()) {
  while (!result.fusion()[sum].is<op::Reduce>()) --sum;
}

std::vector<int> leftToLibrary(const Fusion& fusion, const std::vector<TracedProduct>& products,
                               c10::Device device, bool needsGradients) {
  if (products.empty() || options().products == ProductMode::Always) return {};
  std::vector<TensorId> sums = mapped(products, [](const TracedProduct& each) { return each.sum; });
  // The products of a backward have no epilogue to gain from.
  if (options().products == ProductMode::Auto && !needsGradients)
    sums = productsForLibrary(fusion, sums, Device::at(toDeviceIndex(device)).description());
  std::vector<int> instructions;
  for (const TracedProduct& product : products) {
    if (std::binary_search(sums.begin(), sums.end(), product.sum))
      instructions.push_back(product.instruction);
  }
  return instructions;
}

}  // namespace braze::frontend
