#include <ATen/ops/allclose.h>
#include <ATen/ops/randn.h>
#include <gmock/gmock.h>

#include <thread>

#include "frontend/braze.h"
#include "frontend/call/signature_cache.h"

namespace braze {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

at::Tensor randn(at::IntArrayRef sizes) {
  return at::randn(sizes, gpuCount() > 0 ? at::kCUDA : at::kCPU);
}

bool agrees(const at::Tensor& got, const at::Tensor& want) {
  return got.sizes() == want.sizes() && at::allclose(got, want, /*rtol=*/1e-5, /*atol=*/1e-5);
}

/// softmax(x * scale + bias) along the rows.
Executor scaledSoftmax() {
  Fusion fusion;
  const TensorView x = fusion.input(2, DataType::Float32);
  const TensorView bias = fusion.input(1, DataType::Float32);
  fusion.output(softmax(x * fusion.scalar(DataType::Float64) + bias, -1));
  return Executor(std::move(fusion)).emulate();
}

TEST(Executor, TakesAnySizeLayoutAndScalar) {
  const Executor executor = scaledSoftmax();
  const int64_t launches = valueOf(Counter::Launches);
  double scale = 0.5;
  for (const at::Tensor& x : {randn({4, 8}), randn({8, 4}).t(), randn({1, 33}).expand({5, 33})}) {
    const at::Tensor bias = randn({x.size(1)});
    scale *= 2;
    EXPECT_TRUE(agrees(executor.run({x, bias}, {scale})[0], x.mul(scale).add(bias).softmax(-1)));
  }
  EXPECT_EQ(valueOf(Counter::Launches) - launches, 3);
}

TEST(Executor, RefusesArgumentsThatDoNotFit) {
  const Executor executor = scaledSoftmax();
  const at::Tensor x = randn({4, 8});
  const auto running = [&](const std::vector<at::Tensor>& inputs) {
    return [&executor, inputs] { std::ignore = executor.run(inputs, {1.0}); };
  };
  EXPECT_THAT(running({x}), ThrowsMessage<Error>(HasSubstr("takes 2 tensors")));
  EXPECT_THAT(running({at::Tensor(), x[0]}), ThrowsMessage<Error>(HasSubstr("undefined")));
  EXPECT_THAT(running({x.to_sparse(), x[0]}), ThrowsMessage<Error>(HasSubstr("sparse")));
  EXPECT_THROW(running({x, x})(), Error);
  EXPECT_THROW(running({x, randn({7})})(), Error);
  EXPECT_THROW(running({x.to(at::kHalf), x[0]})(), Error);
}

TEST(Executor, TakesCpuTensorsOnlyIfAsked) {
  Executor executor = scaledSoftmax().emulate(false);
  const at::Tensor x = at::randn({4, 8});
  EXPECT_THAT(
      [&] {
        std::ignore = executor.run({x, x[0]}, {1.0});
      },
      ThrowsMessage<Error>(HasSubstr("emulate()")));
}

TEST(Executor, WritesToAnInputUnlessAnotherSharesItsMemory) {
  Fusion fusion;
  const TensorView total = fusion.input(1, DataType::Float32);
  fusion.write(total, total + fusion.input(1, DataType::Float32));
  const Executor executor = Executor(std::move(fusion)).emulate();

  const at::Tensor x = randn({16});
  const at::Tensor want = x.narrow(0, 0, 8).add(x.narrow(0, 8, 8));
  EXPECT_TRUE(executor.run({x.narrow(0, 0, 8), x.narrow(0, 8, 8)}).empty());
  EXPECT_TRUE(agrees(x.narrow(0, 0, 8), want));
  EXPECT_THROW(std::ignore = executor.run({x.narrow(0, 0, 8), x.narrow(0, 4, 8)}), Error);
  EXPECT_THROW(std::ignore = executor.run({randn({1}).expand({8}), randn({8})}), Error);
}

TEST(Executor, ServesManyThreads) {
  const Executor executor = scaledSoftmax();
  std::vector<std::jthread> threads;
  for (int rows = 2; rows < 6; ++rows) {
    threads.emplace_back([&executor, x = randn({rows, 8})] {
      for (int call = 0; call < 20; ++call) {
        EXPECT_TRUE(agrees(executor.run({x, x[0]}, {1.0})[0], x.add(x[0]).softmax(-1)));
      }
    });
  }
}

TEST(SignatureCache, ComparesWholeKeysAndDropsTheLeastRecentlyUsed) {
  frontend::SignatureCache<int64_t, 8> cache;
  const auto key = [](int64_t i) { return std::vector<int64_t>{7, i}; };
  for (int64_t i = 0; i < 8; ++i) cache.insert(key(i), i);
  EXPECT_EQ(cache.find(std::vector<int64_t>{7}), nullptr);
  EXPECT_EQ(cache.find(key(0))->value, 0);

  cache.insert(key(-1), -1);
  EXPECT_EQ(cache.find(key(1)), nullptr);
  EXPECT_EQ(cache.find(key(0))->value, 0);
  EXPECT_EQ(cache.find(key(-1))->value, -1);
}

}  // namespace
}  // namespace braze
