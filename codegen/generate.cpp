#include "codegen/generate.h"

#include <limits>

#include "codegen/alternate_sweeps.h"
#include "codegen/build_values.h"
#include "codegen/check_overwrites.h"
#include "codegen/early_reads.h"
#include "codegen/generalize_sizes.h"
#include "codegen/insert_barriers.h"
#include "codegen/place_values.h"
#include "codegen/print_cuda.h"
#include "codegen/split_interior.h"
#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "csrc/base/interrupt.h"
#include "scheduler/product_tiling.h"

namespace braze {
namespace {

constexpr int64_t kMaxRegisterTile = 1024;
constexpr int kMaxParameterBytes = 4096;

/// The strategy and the operations that tell the kernel apart, for profilers to show.
std::string kernelName(const Schedule& schedule) {
  constexpr size_t kWords = 4;
  const Fusion& fusion = schedule.fusion();
  std::vector<std::string_view> telling;
  std::vector<std::string_view> plain;
  for (TensorId id = 0; id < fusion.size(); ++id) {
    if (const auto* reduce = fusion[id].as<op::Reduce>())
      addUnique(telling, infoOf(reduce->combiner).name);
    const auto* elementwise = fusion[id].as<op::Elementwise>();
    if (elementwise == nullptr || elementwise->op <= ElementOp::Round) continue;
    addUnique(infoOf(elementwise->op).cost > 2 ? telling : plain, infoOf(elementwise->op).name);
  }
  append(telling, plain);
  telling.resize(std::min(telling.size(), kWords));
  std::string name = "braze_" + schedule.strategy();
  for (const std::string_view word : telling) name.append("_").append(word);
  return name;
}

void checkFits(const Loops& loops, const ValueGraph& graph, const DeviceDescription& device) {
  const int64_t threads = loops[Loops::kThreadIndex].extent.value();
  const int64_t cluster = loops[ParallelType::Cluster].extent.value();
  check<ScheduleError>(threads <= kMaxThreadsPerBlock, "a block of {} threads is too large",
                       threads);
  check<ScheduleError>(cluster <= device.maxClusterBlocks, "{} has no clusters of {} blocks",
                       device.name, cluster);
  for (const TileProduct& product : graph.products) {
    check<ScheduleError>(hasTensorCores(device, product.cores),
                         "{} does not have these tensor cores", device.name);
  }
  for (ValueId id = 0; id < graph.size(); ++id) {
    const bool runsBound = graph[id].kind != Value::Kind::Pick;
    const LoopSet all = graph[id].loops | (runsBound ? loopSetOf(graph[id].bound) : 0);
    const int64_t tile = loops.iterations(loops.select(all, isRegisterTile)).value();
    check<ScheduleError>(tile <= kMaxRegisterTile, "a register tile of {} elements is too large",
                         tile);
  }
}

void checkFits(const GeneratedKernel& kernel, int residentBlocks, const DeviceDescription& device) {
  check<ScheduleError>(kernel.blocks <= std::numeric_limits<int32_t>::max(),
                       "a grid of {} blocks is too large", kernel.blocks);
  check<ScheduleError>(kernel.sharedBytes <= device.sharedBytesPerBlock,
                       "{} bytes of shared memory are more than {} has", kernel.sharedBytes,
                       device.name);
  check<ScheduleError>(count(kernel.parameters) * 8 + sizeof(RandomState) <= kMaxParameterBytes,
                       "{} parameters are too many for one kernel", kernel.parameters.size());
  check<ScheduleError>(residentBlocks * kernel.threads <= device.threadsPerMultiprocessor,
                       "{} blocks of {} threads do not fit on one multiprocessor", residentBlocks,
                       kernel.threads);
  if (!kernel.cooperative) return;
  const int64_t resident =
      int64_t{device.multiprocessors} *
      std::min(device.blocksPerMultiprocessor, device.threadsPerMultiprocessor / kernel.threads);
  check<ScheduleError>(device.cooperativeLaunch && kernel.blocks <= resident,
                       "a grid reduction needs all {} blocks on the device at once", kernel.blocks);
}

GeneratedKernel lower(const Schedule& schedule, const DeviceDescription& device,
                      const std::vector<int>& settledInputs) {
  checkInterrupt();
  const SymbolicSizes sizes = generalizeSizes(schedule);
  Loops loops(schedule, sizes);
  const ValueGraph graph = buildValues(schedule, sizes, loops);
  checkFits(loops, graph, device);
  check<ScheduleError>(schedule.stashedSteps() == 0 || device.copiesAsynchronously(),
                       "{} cannot copy to a stash", device.name);
  checkOverwrites(graph, loops);
  Kernel kernel = placeValues(graph, loops, schedule, earlyReads(graph, loops, settledInputs));
  kernel = alternateSweeps(std::move(kernel), graph, loops);
  kernel.reversesBlocks = schedule.reversesBlocks();
  // Twice the code pays only for large work, whose kernels loop or have exact sizes.
  if (graph.products.empty())
    kernel = splitInterior(std::move(kernel), loops, !schedule.isSpecialized());
  kernel = insertBarriers(std::move(kernel), loops);
  GeneratedKernel generated =
      printCuda(kernel, kernelName(schedule), schedule.residentBlocks(), loops, sizes);
  checkFits(generated, schedule.residentBlocks(), device);
  return generated;
}

}  // namespace

GeneratedKernel generateKernel(const Schedule& schedule, const DeviceDescription& device,
                               const std::vector<int>& settledInputs) {
  try {
    return lower(schedule, device, settledInputs);
  } catch (const ScheduleError&) {
    // What is legal for these sizes may not be provably so for symbols.
    if (schedule.isSpecialized()) throw;
    return lower(Schedule(schedule).specialize(), device, settledInputs);
  }
}

}  // namespace braze
