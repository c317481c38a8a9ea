#include "frontend/aten/call.h"

#include <c10/core/Layout.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <algorithm>
#include <cmath>

#include "csrc/base/containers.h"
#include "csrc/ir/number.h"
#include "frontend/aten/data_types.h"

namespace braze::aten {
namespace {

const Value kAbsent;

ScalarUse rangeOf(DataType dtype) {
  if (dtype == DataType::Bool) return {};
  const double highest = highestFinite(dtype);
  if (isFloating(dtype)) return {.lowest = -highest, .highest = highest};
  const double lowest = dtype == DataType::UInt8 ? 0 : -highest - 1;
  return {.lowest = lowest, .highest = highest, .mustBeFinite = true};
}

}  // namespace

bool ScalarUse::admits(const Number& value) const {
  const auto real = numberAs<double>(value);
  return std::isfinite(real) ? real >= lowest && real <= highest : !mustBeFinite;
}

std::vector<Argument> Argument::elements() const {
  if (!given()) return {};
  const auto* list = value_->as<std::vector<Value>>();
  if (list == nullptr) return {*this};
  return mapped(*list, [&](const Value& element) { return Argument(*builder_, element); });
}

const Tensor& Argument::tensor() const {
  require(isTensor() && !value_->as<Tensor>()->isHostScalar(),
          "an argument is not a tensor on the device");
  return *value_->as<Tensor>();
}

TensorView Argument::value() const {
  if (!given()) return {};
  require(!isFloat8(tensor().dtype()), "float8 tensors can only be moved and converted");
  return tensor().value();
}

TensorView Argument::floating() const {
  require(!given() || isFloating(tensor().dtype()), "the operator needs a floating tensor");
  return value();
}

Operand Argument::operand() const {
  if (const auto* tensor = value_->as<Tensor>()) {
    return tensor->isHostScalar() ? tensor->value() : value();
  }
  return scalar().node.defined() ? Operand(scalar().node) : Operand(scalar().value);
}

Operand Argument::fitting(DataType dtype) const {
  if (isTensor()) return operand();
  ScalarUse range = rangeOf(dtype);
  if (dtype == DataType::UInt8 && !isFloating(operand().dtype())) range.lowest = -range.highest;
  require(restrict(range), "a number does not fit the tensor's dtype");
  return operand();
}

TensorView Argument::like(TensorView model) const {
  return fitting(model.dtype()).as(builder_->fusion, model.dtype());
}

bool Argument::within(double lowest, double highest) const {
  return restrict({.lowest = lowest, .highest = highest, .mustBeFinite = true});
}

bool Argument::restrict(const ScalarUse& range) const {
  const bool admitted = range.admits(scalar().value);
  if (scalar().variable < 0) return admitted;
  ScalarUse& use = builder_->scalars[scalar().variable];
  if (admitted) {
    use = {use.read, std::max(use.lowest, range.lowest), std::min(use.highest, range.highest),
           use.mustBeFinite || range.mustBeFinite};
  } else {
    use.read = true;
  }
  return admitted;
}

bool Argument::isLiteral(double number) const {
  const auto* held = value_->as<Scalar>();
  return held != nullptr && !held->node.defined() && numberAs<double>(held->value) == number;
}

const Scalar& Argument::scalar() const {
  require(value_->as<Scalar>() != nullptr, "an argument is not a number");
  return *value_->as<Scalar>();
}

Number Argument::number() const {
  if (scalar().variable >= 0) builder_->scalars[scalar().variable].read = true;
  return scalar().value;
}

int64_t Argument::integer(int64_t absent) const {
  if (!given()) return absent;
  require(!std::holds_alternative<double>(scalar().value), "an argument is not an integer");
  return numberAs<int64_t>(number());
}

double Argument::real(double absent) const { return given() ? numberAs<double>(number()) : absent; }

Sizes Argument::integers() const {
  return mapped(elements(), [](const Argument& element) { return element.integer(); });
}

int Argument::axis(int rank) const { return wrapAxis(integer(), std::max(rank, 1)); }

Axes Argument::axes(int rank) const {
  return mapped(elements(), [&](const Argument& element) { return element.axis(rank); });
}

std::string Argument::text() const {
  return value_->as<std::string>() != nullptr ? *value_->as<std::string>() : "";
}

DataType Argument::dtype(DataType absent) const {
  if (!given()) return absent;
  const std::optional<DataType> dtype = toDataType(static_cast<c10::ScalarType>(integer()));
  if (!dtype) throw Declined("the dtype stays with PyTorch");
  return *dtype;
}

Format Argument::format(Format absent) const {
  return given() ? static_cast<Format>(integer()) : absent;
}

bool Argument::isOwnDevice() const {
  const auto* named = value_->as<c10::Device>();
  const c10::Device own = builder_->device;
  if (named == nullptr || named->type() != own.type()) return false;
  if (own.is_cpu() || named->index() == own.index()) return true;
  // Without an index it means the current device, which may be another one in the next call.
  return !named->has_index() && c10::impl::getDeviceGuardImpl(own.type())->deviceCount() == 1;
}

Argument Call::operator[](int position) const {
  return {builder_, position >= 0 && position < count(values_) ? values_[position] : kAbsent};
}

Argument Call::operator[](std::string_view name) const { return (*this)[positionOf(names_, name)]; }

Tensor Call::pointwise(TensorView value) const {
  std::vector<Geometry> operands;
  bool onDevice = false;
  for (int i = 0; i < count(values_); ++i) {
    if (const auto* tensor = values_[i].as<Tensor>()) {
      operands.push_back(tensor->geometry());
      onDevice = onDevice || !tensor->isHostScalar();
    } else if (names_[i] == "other") {
      operands.emplace_back();  // eager wraps the number in a 0-dim tensor
    }
  }
  require(onDevice, "none of its tensors is on the device");
  return allocate(value, pointwiseStrides(value.node().sizes(), operands));
}

void Call::requireOwnDevice(bool hasModel) const {
  const Argument device = (*this)["device"];
  require(device.given() ? device.isOwnDevice() : hasModel || !onCuda(),
          "its result is on another device");
  require((*this)["layout"].integer() == static_cast<int64_t>(c10::kStrided) &&
              !(*this)["pin_memory"].flag(),
          "its result is sparse or pinned");
}

Tensor fresh(TensorView value, Format format) {
  return allocate(value, stridesIn(format, value.node().sizes()));
}

Tensor freshLike(TensorView value, const Tensor& model, Format format) {
  return allocate(expand(value, toShape(model.sizes())), stridesLike(model.geometry(), format));
}

Tensor freshPointwise(TensorView value, const std::vector<Tensor>& operands) {
  const auto geometries = mapped(operands, [](const Tensor& each) { return each.geometry(); });
  return allocate(value, pointwiseStrides(value.node().sizes(), geometries));
}

}  // namespace braze::aten
