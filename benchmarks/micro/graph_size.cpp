// How the time and memory of a compile for an H200 grow with the number of operations.
#include <benchmark/benchmark.h>
#include <malloc.h>

#include <fstream>
#include <set>

#include "csrc/ops/ops.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/lowered_plan.h"
#include "scheduler/plan.h"

namespace braze::micro {
namespace {

using Graph = TensorView (*)(TensorView x, int64_t operations);

/// No two constants are equal, so that no two kernels are.
double constant(int64_t position) { return 1 + 1e-4 * static_cast<double>(position + 1); }

TensorView chain(TensorView x, int64_t operations) {
  for (int64_t i = 0; i < operations; i += 2) x = sigmoid(x * constant(i));
  return x;
}

TensorView diamonds(TensorView x, int64_t operations) {
  for (int64_t i = 0; i < operations; i += 3) x = sigmoid(x) - x * constant(i);
  return x;
}

TensorView reductions(TensorView x, int64_t operations) {
  for (int64_t i = 0; i < operations; i += 3) {
    x = x - amax(x * constant(i), {static_cast<int>(i / 24 % 2)}, /*keepAxes=*/true);
  }
  return x;
}

TensorView wideCat(TensorView x, int64_t operations) {
  std::vector<TensorView> parts;
  for (int64_t i = 0; i < operations; ++i) parts.push_back(x * constant(i));
  return cat(parts, 1);
}

double residentMegabytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != field;) {
  }
  double kilobytes = 0;
  status >> kilobytes;
  return kilobytes / 1024;
}

void compile(benchmark::State& state, Graph graph, bool withNvrtc) {
  const DeviceDescription device;
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << "5";  // resets the peak
  const double before = residentMegabytes("VmRSS:");
  for (auto _ : state) {
    Fusion fusion;
    fusion.output(graph(fusion.input({DataType::BFloat16, {256, 1024}, {1024, 1}}), state.range()));
    const LoweredPlan plan = lowerPlan(choosePlan(fusion, device), device);
    std::set<std::string_view> compiled;
    for (const LoweredKernel& kernel : plan.kernels) {
      if (!withNvrtc || !compiled.insert(kernel.code.source).second) continue;
      benchmark::DoNotOptimize(
          compileKernel(kernel.code, device.architecture, BinaryFormat::Cubin));
    }
    state.counters["kernels"] = static_cast<double>(plan.kernels.size());
  }
  state.counters["peak_MB"] = residentMegabytes("VmHWM:") - before;
}

[[maybe_unused]] const bool registered = [] {
  const std::vector<std::pair<std::string, Graph>> graphs = {
      {"chain", chain}, {"diamonds", diamonds}, {"reductions", reductions}, {"wide_cat", wideCat}};
  for (const bool withNvrtc : {false, true}) {
    for (const auto& [name, graph] : graphs) {
      const std::string title = (withNvrtc ? "size/to_cubin/" : "size/to_cuda/") + name;
      benchmark::RegisterBenchmark(title.c_str(), compile, graph, withNvrtc)
          ->RangeMultiplier(10)
          ->Range(100, 10'000)
          ->Iterations(1)
          ->UseRealTime()
          ->Unit(benchmark::kMillisecond);
    }
  }
  return true;
}();

}  // namespace
}  // namespace braze::micro
