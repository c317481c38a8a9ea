#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <variant>

namespace braze {

enum class DataType : uint8_t {
  Bool,
  UInt8,
  Int8,
  Int16,
  Int32,
  Int64,
  Float8E4M3,
  Float8E5M2,
  Float16,
  BFloat16,
  Float32,
  Float64,
};

inline constexpr std::array kDataTypes = {
    DataType::Bool,    DataType::UInt8,    DataType::Int8,       DataType::Int16,
    DataType::Int32,   DataType::Int64,    DataType::Float8E4M3, DataType::Float8E5M2,
    DataType::Float16, DataType::BFloat16, DataType::Float32,    DataType::Float64};

/// A value on the host, in the widest type of its category.
using Number = std::variant<bool, int64_t, double>;

[[nodiscard]] std::string_view nameOf(DataType dtype);
[[nodiscard]] int sizeOf(DataType dtype);

constexpr bool isFloating(DataType dtype) { return dtype >= DataType::Float8E4M3; }
constexpr bool isInteger(DataType dtype) { return dtype != DataType::Bool && !isFloating(dtype); }

/// Floating types that are only stored: their arithmetic is done in float32.
constexpr bool isNarrowFloat(DataType dtype) {
  return isFloating(dtype) && dtype < DataType::Float32;
}

/// The type in which a value of `dtype` is held and computed.
constexpr DataType computeType(DataType dtype) {
  return isNarrowFloat(dtype) ? DataType::Float32 : dtype;
}

}  // namespace braze
