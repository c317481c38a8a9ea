#pragma once

#include <c10/core/ScalarType.h>

#include <optional>

#include "csrc/ir/data_type.h"

namespace braze::aten {

[[nodiscard]] c10::ScalarType toScalarType(DataType dtype);
/// Nothing for the types that stay with PyTorch: complex, quantized, wide unsigned and the like.
[[nodiscard]] std::optional<DataType> toDataType(c10::ScalarType type);

}  // namespace braze::aten
