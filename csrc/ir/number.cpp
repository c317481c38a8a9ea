#include "csrc/ir/number.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace braze {
namespace {

static_assert(std::endian::native == std::endian::little);

struct NarrowFormat {
  int exponentBits;
  int mantissaBits;
  bool hasInfinity;  ///< or else only the highest code is NaN, and overflow gives it

  [[nodiscard]] int lowestExponent() const { return 2 - (1 << (exponentBits - 1)); }
  [[nodiscard]] uint64_t signBit() const { return uint64_t{1} << (exponentBits + mantissaBits); }
  [[nodiscard]] uint64_t nanCode() const { return signBit() - 1; }
  [[nodiscard]] uint64_t overflowCode() const {
    return hasInfinity ? signBit() - (uint64_t{1} << mantissaBits) : nanCode();
  }
};

NarrowFormat formatOf(DataType dtype) {
  switch (dtype) {
    case DataType::Float8E4M3: return {4, 3, false};
    case DataType::Float8E5M2: return {5, 2, true};
    case DataType::Float16: return {5, 10, true};
    default: return {8, 7, true};
  }
}

uint64_t encode(double value, NarrowFormat format) {
  const uint64_t sign = std::signbit(value) ? format.signBit() : 0;
  if (std::isnan(value)) return sign | format.nanCode();
  if (std::isinf(value)) return sign | format.overflowCode();
  const int exponent = std::max(std::ilogb(value), format.lowestExponent());
  // With its leading bit, which carries into the exponent field.
  const double mantissa = std::rint(std::ldexp(std::abs(value), format.mantissaBits - exponent));
  const auto field = static_cast<uint64_t>(exponent - format.lowestExponent());
  const uint64_t code = (field << format.mantissaBits) + static_cast<uint64_t>(mantissa);
  return sign | std::min(code, format.overflowCode());
}

double decode(uint64_t bits, NarrowFormat format) {
  const double sign = (bits & format.signBit()) != 0 ? -1 : 1;
  const uint64_t code = bits & format.nanCode();
  if (code >= format.overflowCode()) {
    const bool infinite = format.hasInfinity && code == format.overflowCode();
    return std::copysign(infinite ? HUGE_VAL : std::nan(""), sign);
  }
  const uint64_t field = std::max<uint64_t>(code >> format.mantissaBits, 1) - 1;
  return sign * std::ldexp(static_cast<double>(code - (field << format.mantissaBits)),
                           static_cast<int>(field) + format.lowestExponent() - format.mantissaBits);
}

/// C++ leaves the conversion of a float outside the range undefined; this one saturates.
int64_t toInteger(const Number& number) {
  const double* real = std::get_if<double>(&number);
  if (real == nullptr || std::abs(*real) < 0x1p63) return numberAs<int64_t>(number);
  return *real > 0 ? std::numeric_limits<int64_t>::max() : std::numeric_limits<int64_t>::min();
}

uint64_t toBits(const Number& value, DataType dtype) {
  if (dtype == DataType::Bool) return numberAs<bool>(value) ? 1 : 0;
  if (isInteger(dtype)) return static_cast<uint64_t>(toInteger(value));
  if (dtype == DataType::Float64) return std::bit_cast<uint64_t>(numberAs<double>(value));
  const auto single = numberAs<float>(value);  // eager reaches the narrow types through float32 too
  return dtype == DataType::Float32 ? std::bit_cast<uint32_t>(single)
                                    : encode(single, formatOf(dtype));
}

Number fromBits(uint64_t bits, DataType dtype) {
  switch (dtype) {
    case DataType::Bool: return bits != 0;
    case DataType::UInt8: return int64_t{static_cast<uint8_t>(bits)};
    case DataType::Int8: return int64_t{static_cast<int8_t>(bits)};
    case DataType::Int16: return int64_t{static_cast<int16_t>(bits)};
    case DataType::Int32: return int64_t{static_cast<int32_t>(bits)};
    case DataType::Int64: return static_cast<int64_t>(bits);
    case DataType::Float32: return double{std::bit_cast<float>(static_cast<uint32_t>(bits))};
    case DataType::Float64: return std::bit_cast<double>(bits);
    default: return decode(bits, formatOf(dtype));
  }
}

}  // namespace

Number convert(const Number& value, DataType dtype) {
  return fromBits(toBits(value, dtype), dtype);
}

Number loadElement(const void* address, DataType dtype) {
  uint64_t bits = 0;
  std::memcpy(&bits, address, sizeOf(dtype));
  return fromBits(bits, dtype);
}

void storeElement(void* address, DataType dtype, const Number& value) {
  const uint64_t bits = toBits(value, dtype);
  std::memcpy(address, &bits, sizeOf(dtype));
}

double highestFinite(DataType dtype) {
  if (isNarrowFloat(dtype)) return decode(formatOf(dtype).overflowCode() - 1, formatOf(dtype));
  switch (dtype) {
    case DataType::Bool: return 1;
    case DataType::UInt8: return 255;
    case DataType::Float32: return std::numeric_limits<float>::max();
    case DataType::Float64: return std::numeric_limits<double>::max();
    default: return std::ldexp(1.0, 8 * sizeOf(dtype) - 1) - 1;
  }
}

}  // namespace braze
