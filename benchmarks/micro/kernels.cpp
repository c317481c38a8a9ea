// The GPU time of first choices, which serve many sizes, against the floor and against the same
// schedule compiled for one size.
#include <benchmark/benchmark.h>

#include <set>

#include "runtime/tuning/testbed.h"
#include "test/support/patterns.h"

namespace braze::micro {
namespace {

using MakeFusion = Fusion (*)(int64_t, int64_t);

Fusion columnDot(int64_t rows, int64_t columns) {
  return test::dot({rows, columns}, {0}, DataType::BFloat16);
}

Fusion maskedSoftmax(int64_t batch, int64_t length) {
  return test::maskedSoftmax(batch, 12, length);
}

void timeKernels(benchmark::State& state, MakeFusion make) {
  if (gpuCount() == 0) return state.SkipWithError("it needs a GPU");
  Device& device = Device::at(0);
  static const double copySpeed = measureCopySpeed(device);
  const Fusion fusion = make(state.range(0), state.range(1));
  Plan plan = choosePlan(fusion, device.description());
  const LoweredPlan general = lowerPlan(plan, device.description());
  for (Segment& segment : plan.segments) segment.schedule.specialize();
  const LoweredPlan specialized = lowerPlan(plan, device.description());

  Testbed testbed(problemOf(fusion, general), device);
  const double floor = static_cast<double>(bytesMoved(fusion)) / copySpeed;
  for (auto _ : state) {
    const Outcome outcome = testbed.measure(general, Timing::Careful);
    const Outcome exact = testbed.measure(specialized, Timing::Careful);
    if (!outcome.passed() || !exact.passed()) return state.SkipWithError("a kernel failed");
    state.SetIterationTime(outcome.microseconds * 1e-6);
    state.counters["over_floor"] = outcome.microseconds / floor;
    state.counters["over_one_size"] = outcome.microseconds / exact.microseconds;
  }
}

/// Plans and lowers each size from 1 to `last` for an H200, and counts the different kernels.
void countKernels(benchmark::State& state, Fusion (*make)(int64_t), int64_t last) {
  const DeviceDescription device;
  std::set<std::string> sources;
  for (auto _ : state) {
    for (int64_t size = 1; size <= last; ++size) {
      for (LoweredKernel& kernel : lowerPlan(choosePlan(make(size), device), device).kernels) {
        sources.insert(std::move(kernel.code.source));
      }
    }
  }
  state.counters["compiles"] = static_cast<double>(sources.size());
}

[[maybe_unused]] const bool registered = [] {
  const auto add = [](const char* name, MakeFusion make, std::vector<std::vector<int64_t>> sizes) {
    auto* timed = benchmark::RegisterBenchmark(name, timeKernels, make);
    timed->UseManualTime()->Iterations(1)->Unit(benchmark::kMicrosecond);
    for (const std::vector<int64_t>& size : sizes) timed->Args(size);
  };
  add("kernel/bias_gelu", test::biasGelu, {{8192, 4096}, {8191, 4099}});
  add("kernel/column_dot", columnDot, {{32768, 1024}});
  add("kernel/add_layer_norm", test::addLayerNorm, {{4099, 1024}, {16384, 1024}, {30001, 1024}});
  add("kernel/masked_softmax", maskedSoftmax,
      {{32, 257}, {4, 777}, {2, 1025}, {2, 1500}, {2, 2047}, {2, 2048}});

  const auto sweep = [](const char* name, Fusion (*make)(int64_t), int64_t last) {
    benchmark::RegisterBenchmark(name, countKernels, make, last)
        ->Iterations(1)
        ->Unit(benchmark::kMillisecond);
  };
  sweep(
      "shapes/add_layer_norm_rows", [](int64_t rows) { return test::addLayerNorm(rows, 1024); },
      1000);
  sweep(
      "shapes/masked_softmax_lengths", [](int64_t length) { return maskedSoftmax(4, length); },
      2048);
  return true;
}();

}  // namespace
}  // namespace braze::micro
