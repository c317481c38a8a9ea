// Loads a saved TorchScript model with LibTorch and runs it fused, on one random input.
#include <ATen/ops/allclose.h>
#include <ATen/ops/randn.h>
#include <torch/csrc/jit/serialization/import.h>

#include <iostream>

#include "frontend/braze.h"

int main(int argc, char** argv) try {
  if (argc < 3) {
    std::cerr << "usage: " << argv[0] << " MODEL.pt SIZE...\n";
    return 2;
  }
  const bool onGpu = braze::gpuCount() > 0;
  braze::enable(/*emulate=*/!onGpu);

  const at::Device device = onGpu ? at::kCUDA : at::kCPU;
  torch::jit::Module model = torch::jit::load(argv[1], device);
  model.eval();
  std::vector<int64_t> sizes;
  for (int i = 2; i < argc; ++i) sizes.push_back(std::stoll(argv[i]));
  const at::Tensor input = at::randn(sizes, device);

  // TorchScript runs the first call operator by operator, and fuses from the second.
  const at::NoGradGuard noGrad;
  const at::Tensor plain = model.forward({input}).toTensor();
  const at::Tensor fused = model.forward({input}).toTensor();

  const bool agrees = at::allclose(fused, plain, /*rtol=*/1e-4, /*atol=*/1e-4);
  std::cout << braze::valueOf(braze::Counter::Launches) << " fused launches; the result "
            << (agrees ? "agrees with" : "differs from") << " PyTorch's\n";
  return agrees ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
