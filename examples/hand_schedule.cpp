// Schedules a row-wise dot product by hand: a block for each row, and 16-byte loads.
#include <ATen/ops/allclose.h>
#include <ATen/ops/rand.h>

#include <iostream>

#include "frontend/braze.h"

int main() {
  using braze::ParallelType;

  braze::Fusion fusion;
  const braze::TensorView x = fusion.input(/*rank=*/2, braze::DataType::Float32);
  const braze::TensorView dot = braze::sum(x * x, {1});
  fusion.output(dot);

  braze::Schedule schedule(fusion);
  schedule.split(dot, 1, 4).split(dot, 1, 128);  // [rows, steps, 128, 4]
  schedule.parallelize(dot, 0, ParallelType::BlockX)
      .parallelize(dot, 2, ParallelType::ThreadX)
      .parallelize(dot, 3, ParallelType::Vectorize);
  std::cout << braze::toString(schedule);

  braze::Executor executor(std::move(schedule));
  executor.emulate();

  const at::Tensor tensor = at::rand({16, 1000}, braze::gpuCount() > 0 ? at::kCUDA : at::kCPU);
  const bool agrees = at::allclose(executor.run({tensor})[0], tensor.square().sum(1));
  std::cout << (agrees ? "agrees with" : "differs from") << " ATen\n";
  return agrees ? 0 : 1;
}
