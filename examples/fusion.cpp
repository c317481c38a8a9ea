// Builds a Fusion and lets Braze schedule it.
#include <ATen/ops/allclose.h>
#include <ATen/ops/randn.h>

#include <iostream>

#include "frontend/braze.h"

int main() {
  braze::Fusion fusion;
  const braze::TensorView x = fusion.input(/*rank=*/2, braze::DataType::Float32);
  fusion.output(braze::softmax(x * 0.125, -1));

  braze::Executor executor(std::move(fusion));
  executor.emulate();  // lets it take CPU tensors too

  const at::Tensor tensor = at::randn({64, 1000}, braze::gpuCount() > 0 ? at::kCUDA : at::kCPU);
  const std::vector<at::Tensor> results = executor.run({tensor});

  const bool agrees = at::allclose(results[0], tensor.mul(0.125).softmax(-1));
  std::cout << (agrees ? "agrees with" : "differs from") << " ATen, in "
            << braze::valueOf(braze::Counter::Launches) << " launch\n";
  return agrees ? 0 : 1;
}
