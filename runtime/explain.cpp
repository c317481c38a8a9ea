#include <map>
#include <string_view>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/faults.h"
#include "runtime/program_state.h"
#include "runtime/system/parallel.h"
#include "runtime/tuning/worker_measurer.h"

namespace braze {
namespace {

std::vector<KernelReport> describe(const Plan& plan, const DeviceDescription& device) {
  std::vector<GeneratedKernel> kernels = generateKernels(plan, device);
  return mapped(positions(plan.segments), [&](int i) {
    const Segment& segment = plan.segments[i];
    return KernelReport{.segment = segment,
                        .kernel = std::move(kernels[i]),
                        .bytesMoved = bytesMoved(segment.schedule.fusion())};
  });
}

/// The reports that share one source and architecture, as those of a model's layers do.
using Twins = std::map<std::pair<int, std::string_view>, std::vector<KernelReport*>>;

void addCompilerFacts(const Twins& twins) {
  const auto kinds = mapped(twins, [](const auto& kind) { return &kind; });
  parallelFor(2 * count(kinds), [&](int task) {
    const auto& [key, reports] = *kinds[task / 2];
    const BinaryFormat format = task % 2 == 0 ? BinaryFormat::Cubin : BinaryFormat::Ptx;
    const CompiledKernel compiled =
        compileKernel({reports[0]->kernel.name, reports[0]->kernel.source}, key.first, format);
    for (KernelReport* report : reports) {
      if (format == BinaryFormat::Ptx) {
        report->ptx = compiled.binary;
      } else {
        report->registers = compiled.registers;
        report->spilledBytes = compiled.spilledBytes;
      }
    }
  });
}

/// The one kernel of `schedule`, on arguments of its own.
Plan alone(const Schedule& schedule) {
  const Fusion& fusion = schedule.fusion();
  Segment segment{schedule};
  for (int i = 0; i < count(fusion.inputs()); ++i) {
    segment.inputs.push_back({BufferRef::Kind::Input, i});
  }
  for (int i = 0; i < count(fusion.outputs()); ++i) {
    const TensorId input = fusion.outputs()[i].overwrites;
    segment.outputs.push_back(input == kNoTensor
                                  ? BufferRef{BufferRef::Kind::Output, i}
                                  : segment.inputs[positionOf(fusion.inputs(), input)]);
  }
  for (int i = 0; i < count(fusion.scalars()); ++i) segment.scalars.push_back(i);
  return {{segment}};
}

void addTimes(std::vector<KernelReport>& reports, Device& device) {
  const Reply copy = Worker(device).ask({Request::Kind::CopySpeed}, Patience().run);
  check(copy.outcome.passed(), "{}", copy.outcome.detail);
  for (KernelReport& report : reports) {
    const Schedule& schedule = report.segment.schedule;
    const Plan plan = alone(schedule);
    WorkerMeasurer measurer(problemOf(schedule.fusion(), bindPlan(plan, {report.kernel})), device);
    const Outcome outcome = measurer.measure({plan}, Timing::Careful)[0];
    check(outcome.passed(), "{} {}", nameOf(outcome.kind), outcome.detail);
    report.microseconds = outcome.microseconds;
    report.floorMicroseconds = static_cast<double>(report.bytesMoved) / copy.bytesPerMicrosecond;
  }
}

}  // namespace

std::vector<std::vector<KernelReport>> Program::explain(const std::vector<Program>& programs,
                                                        bool timed) {
  std::vector<std::vector<KernelReport>> reports(programs.size());
  Twins twins;
  for (int i = 0; i < count(programs); ++i) {
    State& state = *programs[i].state_;
    const DeviceDescription& device = state.device().description();
    reports[i] = describe(state.current(/*deterministic=*/false).plan, device);
    for (KernelReport& report : reports[i])
      twins[{device.architecture, report.kernel.source}].push_back(&report);
  }
  addCompilerFacts(twins);
  for (int i = 0; timed && i < count(programs); ++i) {
    Device& device = programs[i].state_->device();
    try {
      if (isWorthTiming(device) && !reports[i].empty()) addTimes(reports[i], device);
    } catch (const Error& error) {
      warnOnce("timing", std::string("a kernel cannot be timed: ") + error.what());
    }
  }
  return reports;
}

}  // namespace braze
