#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "csrc/ir/fusion.h"

namespace c10 {
struct IValue;
}  // namespace c10

namespace braze::aten {

/// The table does not take this call, or eager would reject it. Either way PyTorch must run it.
class Declined : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline void require(bool holds, const char* reason) {
  if (!holds) throw Declined(reason);
}

using Sizes = std::vector<int64_t>;

/// Where eager would keep a tensor's elements. `offset` counts from the first element of the input,
/// or of the fresh buffer, that the tensor views.
struct Geometry {
  Sizes sizes;
  Sizes strides;
  int64_t offset = 0;

  bool operator==(const Geometry&) const = default;
};

struct TensorState;

/// Stands for one at::Tensor of the user's program. Copies are the same tensor.
class Tensor {
 public:
  explicit Tensor(std::shared_ptr<TensorState> state) : state_(std::move(state)) {}

  [[nodiscard]] DataType dtype() const;
  [[nodiscard]] const Geometry& geometry() const;
  [[nodiscard]] const Sizes& sizes() const { return geometry().sizes; }
  [[nodiscard]] const Sizes& strides() const { return geometry().strides; }
  [[nodiscard]] int rank() const { return static_cast<int>(sizes().size()); }
  [[nodiscard]] int64_t elements() const;
  /// Whether it is a 0-dim CPU tensor among tensors of another device.
  [[nodiscard]] bool isHostScalar() const;
  /// Its elements now, after all writes so far to the memory that it views.
  [[nodiscard]] TensorView value() const;

  [[nodiscard]] TensorState& state() const { return *state_; }
  bool operator==(const Tensor&) const = default;

 private:
  std::shared_ptr<TensorState> state_;
};

/// A bool, int or float of the user's program.
struct Scalar {
  Number value;
  /// What the kernel reads in place of a literal, if the number may differ between calls or shapes.
  TensorView node;
  /// Its position among the Fusion's scalars, if it may differ between calls.
  int variable = -1;
};

struct None {};

/// An argument or result of an operator. Dtypes, layouts and memory formats are ints, as in
/// IValues.
struct Value {
  std::variant<None, Scalar, std::string, c10::Device, Tensor, std::vector<Value>> held;

  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(&held);
  }
};

/// `literal` as a Value. Throws Declined if it holds a tensor, a complex number or an object.
[[nodiscard]] Value toValue(const c10::IValue& literal);

}  // namespace braze::aten
