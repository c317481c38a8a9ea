#include "frontend/aten/data_types.h"

#include <array>

#include "csrc/base/containers.h"

namespace braze::aten {
namespace {

/// In the order of DataType.
constexpr std::array<c10::ScalarType, kDataTypes.size()> kScalarTypes = {
    c10::kBool,          c10::kByte,        c10::kChar, c10::kShort,    c10::kInt,   c10::kLong,
    c10::kFloat8_e4m3fn, c10::kFloat8_e5m2, c10::kHalf, c10::kBFloat16, c10::kFloat, c10::kDouble};

}  // namespace

c10::ScalarType toScalarType(DataType dtype) { return kScalarTypes[static_cast<size_t>(dtype)]; }

std::optional<DataType> toDataType(c10::ScalarType type) {
  const int position = positionOf(kScalarTypes, type);
  return position < 0 ? std::nullopt : std::optional(kDataTypes[position]);
}

}  // namespace braze::aten
