// What a rule of the table sees of one ATen call. Whatever does not fit throws Declined.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "csrc/ops/ops.h"
#include "frontend/aten/memory.h"
#include "frontend/aten/strides.h"
#include "frontend/aten/translator.h"

namespace braze::aten {

/// The translation so far.
struct Builder {
  c10::Device device;
  Fusion fusion;
  std::vector<Tensor> inputs;
  std::vector<ScalarUse> scalars;
};

class Argument {
 public:
  Argument(Builder& builder, const Value& value) : builder_(&builder), value_(&value) {}

  /// Whether the schema has it, and it is not None.
  [[nodiscard]] bool given() const { return value_->as<None>() == nullptr; }
  [[nodiscard]] bool isTensor() const { return value_->as<Tensor>() != nullptr; }
  [[nodiscard]] std::vector<Argument> elements() const;

  /// A tensor on the device, of any dtype.
  [[nodiscard]] const Tensor& tensor() const;
  /// The elements of a tensor that is not float8; undefined if it is not given.
  [[nodiscard]] TensorView value() const;
  /// Likewise, of a floating tensor; and those in its compute type.
  [[nodiscard]] TensorView floating() const;
  [[nodiscard]] TensorView wide() const { return widen(floating()); }

  /// A tensor, a host scalar or a number, with no assumption about its value.
  [[nodiscard]] Operand operand() const;
  /// Likewise, where eager refuses a number that `dtype` cannot hold.
  [[nodiscard]] Operand fitting(DataType dtype) const;
  /// A number as a 0-dim tensor of the dtype of `model`.
  [[nodiscard]] TensorView like(TensorView model) const;
  /// Whether a number is in this range. The translation then holds for all numbers that agree.
  [[nodiscard]] bool within(double lowest, double highest) const;
  /// Whether it is this number in every call.
  [[nodiscard]] bool isLiteral(double number) const;

  // The translation holds only for the values that these return.
  [[nodiscard]] Number number() const;
  [[nodiscard]] int64_t integer(int64_t absent = 0) const;
  [[nodiscard]] double real(double absent = 0) const;
  [[nodiscard]] bool flag() const { return integer() != 0; }
  /// A single int counts as a list.
  [[nodiscard]] Sizes integers() const;
  /// Eager lets a 0-dim tensor have the axis 0.
  [[nodiscard]] int axis(int rank) const;
  [[nodiscard]] Axes axes(int rank) const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] DataType dtype(DataType absent) const;
  [[nodiscard]] Format format(Format absent) const;
  /// Whether it names the device of the translation.
  [[nodiscard]] bool isOwnDevice() const;

 private:
  [[nodiscard]] const Scalar& scalar() const;
  [[nodiscard]] bool restrict(const ScalarUse& range) const;

  Builder* builder_;
  const Value* value_;
};

class Call {
 public:
  Call(Builder& builder, std::vector<std::string_view> names, std::span<const Value> values,
       bool inPlace)
      : builder_(builder), names_(std::move(names)), values_(values), inPlace_(inPlace) {}

  [[nodiscard]] Argument operator[](int position) const;
  /// By its name in the schema. Where an overload lacks it, it counts as None.
  [[nodiscard]] Argument operator[](std::string_view name) const;

  [[nodiscard]] Fusion& fusion() const { return builder_.fusion; }
  [[nodiscard]] bool onCuda() const { return builder_.device.is_cuda(); }
  [[nodiscard]] bool inPlace() const { return inPlace_; }

  /// A fresh result, laid out as an elementwise operation on all the tensor arguments lays it out.
  [[nodiscard]] Tensor pointwise(TensorView value) const;
  /// Declines unless the options of a factory ask for a dense tensor on the translation's device.
  void requireOwnDevice(bool hasModel) const;

 private:
  Builder& builder_;
  std::vector<std::string_view> names_;
  std::span<const Value> values_;
  bool inPlace_;
};

/// Fresh results.
[[nodiscard]] Tensor fresh(TensorView value, Format format = Format::Contiguous);
[[nodiscard]] Tensor freshLike(TensorView value, const Tensor& model,
                               Format format = Format::Preserve);
[[nodiscard]] Tensor freshPointwise(TensorView value, const std::vector<Tensor>& operands);

}  // namespace braze::aten
