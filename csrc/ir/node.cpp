#include "csrc/ir/node.h"

#include <bit>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"

namespace braze {

// By bits, since 0.0 and -0.0 are different constants and NaN is the same as itself.
bool op::Constant::operator==(const Constant& other) const {
  const double* mine = std::get_if<double>(&value);
  const double* theirs = std::get_if<double>(&other.value);
  if (mine == nullptr || theirs == nullptr) return value == other.value;
  return std::bit_cast<uint64_t>(*mine) == std::bit_cast<uint64_t>(*theirs);
}

std::vector<IterDomain> Node::axes() const {
  return filtered(logical, [](const IterDomain& axis) { return axis.type != IterType::Reduction; });
}

Shape Node::shape() const {
  Shape shape;
  shape.reserve(logical.size());
  for (const IterDomain& axis : logical) {
    if (axis.type != IterType::Reduction) shape.push_back(axis.extent);
  }
  return shape;
}

int Node::rank() const {
  int rank = 0;
  for (const IterDomain& axis : logical) rank += axis.type == IterType::Reduction ? 0 : 1;
  return rank;
}

std::vector<int64_t> Node::sizes() const { return valuesOf(shape()); }

int64_t Node::elements() const {
  int64_t elements = 1;
  for (const IterDomain& axis : logical) {
    if (axis.type != IterType::Reduction) elements *= axis.extent.value();
  }
  return elements;
}

int64_t Node::reducedElements() const {
  int64_t elements = 1;
  for (const IterDomain& axis : logical) {
    if (axis.type == IterType::Reduction) elements *= axis.extent.value();
  }
  return elements;
}

bool Node::isView() const {
  return is<op::Broadcast>() || is<op::Permute>() || is<op::Reshape>() || is<op::Slice>();
}

Shape toShape(const std::vector<int64_t>& sizes) { return {sizes.begin(), sizes.end()}; }

std::vector<int64_t> valuesOf(const Shape& shape) {
  return mapped(shape, [](const Expr& extent) { return extent.value(); });
}

Shape contiguousStrides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (int i = count(shape) - 2; i >= 0; --i) {
    strides[i] = strides[i + 1] * (shape[i + 1] == 0 ? 1 : shape[i + 1]);
  }
  return strides;
}

}  // namespace braze
