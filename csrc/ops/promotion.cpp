#include "csrc/ops/promotion.h"

#include <algorithm>
#include <array>

#include "csrc/base/check.h"
#include "csrc/ir/number.h"
#include "csrc/ir/primitives.h"

namespace braze {
namespace {

int categoryOf(DataType dtype) {
  if (dtype == DataType::Bool) return 0;
  return isFloating(dtype) ? 2 : 1;
}

constexpr std::array kWeakTypes = {DataType::Bool, DataType::Int64, DataType::Float32};

}  // namespace

bool Operand::isWeak() const {
  if (number_) return true;
  const auto* scalar = tensor_.node().as<op::Scalar>();
  return scalar != nullptr ? scalar->weak : tensor_.node().is<op::Size>();
}

bool Operand::isScalar() const { return isWeak() || tensor_.node().is<op::Scalar>(); }

DataType Operand::dtype() const {
  if (number_) return kWeakTypes[number_->index()];
  return isWeak() ? kWeakTypes[categoryOf(tensor_.dtype())] : tensor_.dtype();
}

TensorView Operand::as(Fusion& fusion, DataType dtype) const {
  if (number_) return prim::constant(fusion, convert(*number_, dtype), dtype);
  // A cast to its own type, so that the result no longer promotes as a number.
  return isWeak() ? prim::elementwise(ElementOp::Cast, {tensor_}, dtype) : cast(tensor_, dtype);
}

TensorView Operand::widened(Fusion& fusion, DataType common) const {
  return widen(as(fusion, isScalar() ? computeType(common) : common));
}

DataType promote(DataType a, DataType b) {
  if (a == b) return a;
  check(!isFloat8(a) && !isFloat8(b), "{} and {} have no common type", nameOf(a), nameOf(b));
  if (isHalf(a) && isHalf(b)) return DataType::Float32;
  const auto [low, high] = std::minmax(a, b);
  return low == DataType::UInt8 && high == DataType::Int8 ? DataType::Int16 : high;
}

DataType commonType(std::span<const Operand> operands) {
  std::array<std::optional<DataType>, 3> tiers;  // with axes, 0-dim, weak
  for (const Operand& operand : operands) {
    const int withoutAxes = operand.isWeak() || operand.tensor().rank() == 0 ? 1 : 0;
    std::optional<DataType>& tier = tiers[operand.isWeak() ? 2 : withoutAxes];
    tier = promote(tier.value_or(operand.dtype()), operand.dtype());
  }
  std::optional<DataType> result;
  for (const std::optional<DataType>& tier : tiers) {
    if (!tier || (result && categoryOf(*tier) <= categoryOf(*result))) continue;
    result = promote(result.value_or(*tier), *tier);
  }
  if (!result) fail("the operation needs an operand");
  return *result;
}

bool canCast(DataType from, DataType to) { return categoryOf(from) <= categoryOf(to); }

TensorView cast(TensorView x, DataType dtype) {
  if (x.dtype() == dtype) return x;
  if (const auto* constant = x.node().as<op::Constant>()) {
    return Operand(constant->value).as(x.fusion(), dtype);
  }
  return prim::elementwise(ElementOp::Cast, {x}, dtype);
}

TensorView widen(TensorView x) { return cast(x, computeType(x.dtype())); }

TensorView roundTo(TensorView x, DataType dtype) {
  const bool droppable = isHalf(dtype) && x.dtype() == DataType::Float32;
  return droppable ? prim::elementwise(ElementOp::Round, {x}, dtype) : cast(x, dtype);
}

}  // namespace braze
