#pragma once

#include <cstdint>
#include <vector>

#include "csrc/ir/fusion.h"

namespace braze {

/// The order in which the axes of each tensor of a concrete Fusion would lie in memory if it
/// followed its largest sources, as eager's results do.
class MemoryOrder {
 public:
  explicit MemoryOrder(const Fusion& fusion);

  /// The axes that users see, outermost first.
  [[nodiscard]] std::vector<int> axes(TensorId tensor) const;

 private:
  /// For each tensor and axis, the stride of the memory that it comes from; 0 where it has none.
  std::vector<std::vector<int64_t>> strides_;
};

/// The strides of a tensor without gaps whose axes lie in `order`, outermost first.
[[nodiscard]] std::vector<int64_t> denseStrides(const std::vector<int64_t>& sizes,
                                                const std::vector<int>& order);

}  // namespace braze
