#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/faults.h"
#include "runtime/program_state.h"
#include "runtime/system/parallel.h"
#include "runtime/tuning/worker_measurer.h"

namespace braze {
namespace {

KernelReport describe(const Plan& plan, int position, const DeviceDescription& device) {
  const Segment& segment = plan.segments[position];
  KernelReport report{
      .segment = segment,
      .kernel = generateKernel(segment.schedule, device, settledInputs(plan, position)),
      .bytesMoved = bytesMoved(segment.schedule.fusion())};
  const KernelCode code{report.kernel.name, report.kernel.source};
  parallelFor(2, [&](int task) {
    if (task == 0) {
      report.ptx = compileKernel(code, device.architecture, BinaryFormat::Ptx).binary;
    } else {
      const CompiledKernel cubin = compileKernel(code, device.architecture, BinaryFormat::Cubin);
      report.registers = cubin.registers;
      report.spilledBytes = cubin.spilledBytes;
    }
  });
  return report;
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

std::vector<KernelReport> Program::explain(bool timed) const {
  Device& device = state_->device();
  const Plan& plan = state_->current(/*deterministic=*/false).plan;
  std::vector<KernelReport> reports = mapped(
      positions(plan.segments), [&](int i) { return describe(plan, i, device.description()); });
  try {
    if (timed && isWorthTiming(device) && !reports.empty()) addTimes(reports, device);
  } catch (const Error& error) {
    warnOnce("timing", std::string("a kernel cannot be timed: ") + error.what());
  }
  return reports;
}

}  // namespace braze
