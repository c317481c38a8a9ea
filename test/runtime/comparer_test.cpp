#include "runtime/tuning/comparer.h"

#include <gtest/gtest.h>

#include <cmath>

#include "csrc/ir/number.h"
#include "runtime/cuda/nvrtc.h"
#include "test/support/buffer.h"

namespace braze {
namespace {

/// Whether two tensors that differ only in their last elements agree to within a quarter.
bool agree(DataType dtype, double expected, double actual) {
  Device& device = Device::preferred();
  const auto endingIn = [&](double value) {
    std::vector<std::byte> bytes(16);
    storeElement(&bytes[bytes.size() - sizeOf(dtype)], dtype, value);
    return test::Buffer(device, bytes);
  };
  const test::Buffer left = endingIn(expected);
  const test::Buffer right = endingIn(actual);
  return !Comparer(device).firstFailure(
      {{static_cast<std::byte*>(left.data()), static_cast<std::byte*>(right.data()), 16, dtype,
        /*tolerance=*/0.25, /*typicalSize=*/1}});
}

TEST(Comparer, ReadsEachFloatingType) {
  for (const DataType dtype : kDataTypes) {
    SCOPED_TRACE(nameOf(dtype));
    EXPECT_TRUE(agree(dtype, 4, 4));
    EXPECT_FALSE(agree(dtype, 0, 1));
    EXPECT_EQ(agree(dtype, 4, 5), isFloating(dtype) || dtype == DataType::Bool);
    if (!isFloating(dtype)) continue;
    EXPECT_FALSE(agree(dtype, 4, 6));
    EXPECT_FALSE(agree(dtype, 4, -4));
    EXPECT_TRUE(agree(dtype, 0, 0.25));
    EXPECT_FALSE(agree(dtype, 0, 0.375));
    EXPECT_TRUE(agree(dtype, NAN, -NAN));
    EXPECT_FALSE(agree(dtype, highestFinite(dtype), NAN));
    EXPECT_FALSE(agree(dtype, INFINITY, 4));
  }
}

TEST(Comparer, CompilesWithNvrtc) {
  EXPECT_GT(compileKernel(Comparer::code(), 75, BinaryFormat::Cubin).registers, 0);
}

}  // namespace
}  // namespace braze
