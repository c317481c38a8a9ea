// Each stage between a Fusion and a kernel for an H200. None needs a GPU.
#include <benchmark/benchmark.h>

#include "runtime/cuda/nvrtc.h"
#include "runtime/lowered_plan.h"
#include "scheduler/tuning.h"
#include "test/support/patterns.h"

namespace braze::micro {
namespace {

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

void addStages(const std::string& name, Fusion (*fusion)()) {
  const DeviceDescription device;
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
  addStages("bias_gelu", [] { return test::biasGelu(8192, 4096); });
  addStages("add_layer_norm", [] { return test::addLayerNorm(16384, 1024); });
  addStages("layer_norm_backward", [] { return test::layerNormBackward(16384, 1024); });
  return true;
}();

}  // namespace
}  // namespace braze::micro
