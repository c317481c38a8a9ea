// The host's time for a steady call of one small kernel, against the least that any call must do.
#include <ATen/cuda/EmptyTensor.h>
#include <ATen/ops/ones.h>
#include <benchmark/benchmark.h>
#include <c10/cuda/CUDAStream.h>

#include <array>

#include "csrc/ops/elementwise.h"
#include "frontend/executor.h"
#include "runtime/device.h"

namespace braze::micro {
namespace {

constexpr int64_t kElements = 256;
/// Fewer than the driver queues, so that no call waits for the GPU.
constexpr int kCallsPerBatch = 200;

template <class Call>
void timeCalls(benchmark::State& state, const Call& call) {
  call();
  while (state.KeepRunningBatch(kCallsPerBatch)) {
    for (int i = 0; i < kCallsPerBatch; ++i) call();
    state.PauseTiming();
    Device::at(0).synchronize();
    state.ResumeTiming();
  }
}

void allocateAndLaunch(benchmark::State& state, const at::Tensor& x) {
  const KernelCode code{"bare", R"(extern "C" __global__ void bare(const float* x, float* y) {
    y[threadIdx.x] = x[threadIdx.x] * 2 + 1;
  })"};
  const auto kernel = Device::at(0).kernels({&code})[0].kernel;
  const LaunchShape shape{.threads = kElements};
  timeCalls(state, [&] {
    const at::TensorBase y = at::detail::empty_cuda(x.sizes(), x.options());
    std::array<void*, 2> pointers = {x.data_ptr(), y.data_ptr()};
    std::array<void*, 2> arguments = {&pointers[0], &pointers[1]};
    return kernel->launch(shape, arguments.data(), c10::cuda::getCurrentCUDAStream().stream());
  });
}

void callExecutor(benchmark::State& state, const at::Tensor& x) {
  Fusion fusion;
  fusion.output(fusion.input(1, DataType::Float32) * 2 + 1);
  const Executor executor(std::move(fusion));
  const std::vector<at::Tensor> inputs = {x};
  timeCalls(state, [&] { return executor.run(inputs); });
}

void callOneAtenOperator(benchmark::State& state, const at::Tensor& x) {
  timeCalls(state, [&] { return x.neg(); });
}

void launch(benchmark::State& state, void (*way)(benchmark::State&, const at::Tensor&)) {
  if (gpuCount() == 0) return state.SkipWithError("it needs a GPU");
  way(state, at::ones({kElements}, at::kCUDA));
}

BENCHMARK_CAPTURE(launch, bare, allocateAndLaunch)->UseRealTime();
BENCHMARK_CAPTURE(launch, executor, callExecutor)->UseRealTime();
BENCHMARK_CAPTURE(launch, aten, callOneAtenOperator)->UseRealTime();

}  // namespace
}  // namespace braze::micro
