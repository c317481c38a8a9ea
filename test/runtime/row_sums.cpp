#include "test/runtime/row_sums.h"

#include <gtest/gtest.h>

#include <optional>

#include "csrc/ops/ops.h"
#include "test/support/buffer.h"

namespace braze::test {

Fusion rowSums(int factor, int64_t rows, int64_t columns) {
  Fusion fusion;
  const TensorView x = fusion.input({DataType::Float32, {rows, columns}, {columns, 1}});
  fusion.output(sum(x, {1}) * factor);
  return fusion;
}

void expectRowSums(const Program& program, int factor, DeviceIndex device, bool deterministic) {
  const std::vector<int64_t> sizes = program.fusion().inputLayout(0).sizes;
  std::vector<float> matrix(sizes[0] * sizes[1]);
  std::vector<float> expected(sizes[0]);
  for (size_t i = 0; i < matrix.size(); ++i) {
    matrix[i] = static_cast<float>(i % 7);
    expected[i / sizes[1]] += matrix[i] * static_cast<float>(factor);
  }
  Device& on = Device::at(device);
  const Buffer input(on, matrix);
  const Buffer output(on, sizes[0] * int64_t{sizeof(float)});
  std::optional<Buffer> scratch;
  program.run({.inputs = std::vector{input.data()},
               .outputs = std::vector{output.data()},
               .allocateScratch = [&](int64_t bytes) { return scratch.emplace(on, bytes).data(); },
               .deterministic = deterministic});
  EXPECT_EQ(output.read<float>(), expected);
}

}  // namespace braze::test
