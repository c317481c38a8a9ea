// Eager's rules for the type of a result.
#pragma once

#include <concepts>
#include <optional>
#include <span>

#include "csrc/ir/fusion.h"

namespace braze {

/// A tensor or a number. Numbers, sizes and weak scalars promote as Python's numbers do.
class Operand {
 public:
  Operand(TensorView tensor) : tensor_(tensor) {}
  Operand(Number number) : number_(number) {}
  Operand(double number) : number_(number) {}
  template <std::integral Integer>
  Operand(Integer number)
      : number_(std::same_as<Integer, bool> ? Number(number != 0)
                                            : Number(static_cast<int64_t>(number))) {}

  /// Undefined for a literal.
  [[nodiscard]] TensorView tensor() const { return tensor_; }
  [[nodiscard]] const std::optional<Number>& literal() const { return number_; }
  [[nodiscard]] bool isWeak() const;
  /// Whether it comes from the host: a weak operand, or a 0-dim CPU tensor.
  [[nodiscard]] bool isScalar() const;
  /// For a weak operand: bool, int64 or float32.
  [[nodiscard]] DataType dtype() const;
  /// As a tensor of `fusion`, cast to `dtype`.
  [[nodiscard]] TensorView as(Fusion& fusion, DataType dtype) const;
  /// As eager's arithmetic in `common` reads it: in the compute type, and rounded to `common` first
  /// unless it is a scalar.
  [[nodiscard]] TensorView widened(Fusion& fusion, DataType common) const;

 private:
  TensorView tensor_;
  std::optional<Number> number_;
};

constexpr bool isHalf(DataType dtype) {
  return dtype == DataType::Float16 || dtype == DataType::BFloat16;
}
constexpr bool isFloat8(DataType dtype) { return isNarrowFloat(dtype) && !isHalf(dtype); }
/// The type of a result that cannot be an integer.
constexpr DataType floatingType(DataType dtype) {
  return isFloating(dtype) ? dtype : DataType::Float32;
}

/// As torch.promote_types. Throws Error for a float8 type and any other.
[[nodiscard]] DataType promote(DataType a, DataType b);
/// As torch.result_type: 0-dim tensors, and then numbers, count only if of a higher category.
[[nodiscard]] DataType commonType(std::span<const Operand> operands);
/// As torch.can_cast: to the same category or a higher one.
[[nodiscard]] bool canCast(DataType from, DataType to);

/// Always rounds. Gives `x` itself if it has that dtype.
TensorView cast(TensorView x, DataType dtype);
/// `x` in its compute type, where a composition starts.
TensorView widen(TensorView x);
/// Ends a composition with a rounding that may be dropped; see docs/numerics.md.
TensorView roundTo(TensorView x, DataType dtype);

}  // namespace braze
