#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>

#include <algorithm>
#include <span>

namespace braze::frontend {

struct Extent {
  uintptr_t begin = 0;
  int64_t bytes = 0;
  bool isWritten = false;
};

/// From its first element to just past its last.
[[nodiscard]] inline int64_t spannedBytes(const at::Tensor& tensor) {
  return static_cast<int64_t>(
      at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize()));
}

/// Whether one that is written shares memory with another. It sorts them.
[[nodiscard]] inline bool overlapsWritten(std::span<Extent> extents) {
  std::ranges::sort(extents, {}, &Extent::begin);
  uintptr_t endOfAll = 0;
  uintptr_t endOfWritten = 0;
  for (const Extent& extent : extents) {
    if (extent.bytes == 0) continue;
    if (extent.begin < (extent.isWritten ? endOfAll : endOfWritten)) return true;
    endOfAll = std::max(endOfAll, extent.begin + extent.bytes);
    if (extent.isWritten) endOfWritten = std::max(endOfWritten, extent.begin + extent.bytes);
  }
  return false;
}

}  // namespace braze::frontend
