#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "csrc/ir/data_type.h"
#include "runtime/device.h"

namespace braze {

/// Two stretches of a device's memory that should agree. They begin and end at multiples of 8.
struct Comparison {
  const std::byte* expected;
  const std::byte* actual;
  int64_t bytes;
  DataType dtype = DataType::UInt8;  ///< all but floating types must have equal bits
  /// Floats may differ by `tolerance * (|expected| + typicalSize)`. NaN agrees with NaN.
  double tolerance = 0;
  double typicalSize = 0;
};

/// Compares on the device.
class Comparer {
 public:
  explicit Comparer(Device& device);

  [[nodiscard]] static const KernelCode& code();
  /// The position of the first comparison that fails.
  [[nodiscard]] std::optional<int> firstFailure(const std::vector<Comparison>& comparisons) const;

 private:
  Device& device_;
  std::shared_ptr<const LoadedKernel> kernel_;
  std::shared_ptr<std::byte> flag_;
};

}  // namespace braze
