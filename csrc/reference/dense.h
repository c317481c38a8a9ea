#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "csrc/ir/fusion.h"

namespace braze::reference {

using Index = std::vector<int64_t>;

/// A tensor on the host, as its values in row-major order.
struct Dense {
  std::vector<int64_t> sizes;
  std::vector<Number> values;

  /// An axis of extent 1 takes any position, and a 0-dim tensor any index.
  [[nodiscard]] const Number& at(std::span<const int64_t> index) const;
};

/// Steps to the next index in row-major order, and from the last back to the first.
void nextIndex(Index& index, std::span<const int64_t> sizes);

[[nodiscard]] Dense load(const void* first, const TensorLayout& layout);
void store(const Dense& tensor, void* first, const TensorLayout& layout);

}  // namespace braze::reference
