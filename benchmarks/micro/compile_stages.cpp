// Each stage between a Fusion and a kernel for an H200. None needs a GPU.
#include <benchmark/benchmark.h>

#include "benchmarks/micro/fusions.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/lowered_plan.h"
#include "scheduler/tuning.h"

namespace braze::micro {
namespace {

constexpr int64_t kRows = 8192;
constexpr int64_t kColumns = 4096;

template <class Stage>
void add(const std::string& name, Stage stage) {
  benchmark::RegisterBenchmark(name.c_str(),
                               [=](benchmark::State& state) {
                                 const auto work = stage();
                                 work();
                                 for (auto _ : state) benchmark::DoNotOptimize(work());
                               })
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
}

void addStages(const std::string& name, MakeFusion make) {
  const DeviceDescription device;
  const auto fusion = [=] { return make(kRows, kColumns); };
  const auto plan = [=] { return choosePlan(fusion(), device); };
  const auto code = [=] { return lowerPlan(plan(), device).kernels[0].code; };
  add("stage/build/" + name, [=] { return fusion; });
  add("stage/plan/" + name,
      [=] { return [=, made = fusion()] { return choosePlan(made, device); }; });
  add("stage/list_candidates/" + name,
      [=] { return [=, made = fusion()] { return searchSpace(made, device); }; });
  add("stage/lower/" + name,
      [=] { return [=, made = plan()] { return lowerPlan(made, device); }; });
  add("stage/nvrtc/" + name, [=] {
    return [=, made = code()] {
      return compileKernel(made, device.architecture, BinaryFormat::Cubin);
    };
  });
  add("stage/read_from_disk/" + name,
      [=] { return [=, made = code()] { return loadableBinary(made, device.architecture); }; });
}

[[maybe_unused]] const bool registered = [] {
  addStages("bias_sigmoid", biasSigmoid);
  addStages("column_dot", columnDot);
  addStages("add_layer_norm", addLayerNorm);
  return true;
}();

}  // namespace
}  // namespace braze::micro
