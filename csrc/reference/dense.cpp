#include "csrc/reference/dense.h"

#include <cstddef>
#include <numeric>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "csrc/ir/number.h"

namespace braze::reference {
namespace {

int64_t byteOffset(const Index& index, const TensorLayout& layout) {
  return sizeOf(layout.dtype) *
         std::inner_product(index.begin(), index.end(), layout.strides.begin(), int64_t{0});
}

}  // namespace

const Number& Dense::at(std::span<const int64_t> index) const {
  int64_t position = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] != 1) position = position * sizes[axis] + index[axis];
  }
  return values.at(position);
}

void nextIndex(Index& index, std::span<const int64_t> sizes) {
  for (int axis = count(index) - 1; axis >= 0 && ++index[axis] == sizes[axis]; --axis) {
    index[axis] = 0;
  }
}

Dense load(const void* first, const TensorLayout& layout) {
  Dense tensor{layout.sizes, std::vector<Number>(product(layout.sizes))};
  Index index(layout.sizes.size());
  for (Number& value : tensor.values) {
    value =
        loadElement(static_cast<const std::byte*>(first) + byteOffset(index, layout), layout.dtype);
    nextIndex(index, layout.sizes);
  }
  return tensor;
}

void store(const Dense& tensor, void* first, const TensorLayout& layout) {
  Index index(layout.sizes.size());
  for (const Number& value : tensor.values) {
    storeElement(static_cast<std::byte*>(first) + byteOffset(index, layout), layout.dtype, value);
    nextIndex(index, layout.sizes);
  }
}

}  // namespace braze::reference
