// Single values on the host, converted as PyTorch converts them.
#pragma once

#include <string>
#include <variant>

#include "csrc/ir/data_type.h"

namespace braze {

template <class T>
T numberAs(const Number& number) {
  return std::visit([](auto value) { return static_cast<T>(value); }, number);
}

/// `value` cast to `dtype`: floats round to the nearest even, and integers wrap around.
[[nodiscard]] Number convert(const Number& value, DataType dtype);

[[nodiscard]] Number loadElement(const void* address, DataType dtype);
/// Converts `value` first.
void storeElement(void* address, DataType dtype, const Number& value);

/// The highest finite value of a type.
[[nodiscard]] double highestFinite(DataType dtype);

}  // namespace braze
