#include "test/support/run.h"

#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/launch_plan.h"
#include "test/support/buffer.h"

namespace braze::test {
namespace {

LoweredPlan lower(const Job& job, std::vector<GeneratedKernel>& kernels) {
  const Plan plan = job.plan ? *job.plan : choosePlan(job.fusion, deviceDescription());
  kernels = generateKernels(plan, deviceDescription());
  return bindPlan(plan, kernels);
}

std::vector<Bytes> launch(const Job& job, const LoweredPlan& lowered) {
  Device& device = Device::preferred();
  const LaunchPlan launches(lowered, device);
  check<ScheduleError>(launches.fits(), "the launch does not fit on the device");

  const Fusion& fusion = job.fusion;
  std::vector<Buffer> inputs;
  for (int i = 0; i < count(fusion.inputs()); ++i) {
    const TensorLayout layout = fusion.inputLayout(i);
    check(std::ssize(job.inputs.at(i)) >= spannedBytes(layout), "input {} is too short", i);
    inputs.emplace_back(device, job.inputs[i], layout.alignment);
  }
  std::vector<Buffer> outputs;
  for (int i = 0; i < count(fusion.outputs()); ++i) {
    const auto& ids = fusion.inputs();
    const auto input = std::find(ids.begin(), ids.end(), fusion.outputs()[i].overwrites);
    const TensorLayout layout = fusion.outputLayout(i);
    outputs.push_back(input != ids.end() ? inputs[input - ids.begin()]
                                         : Buffer(device, spannedBytes(layout), layout.alignment));
  }

  const auto address = [](const Buffer& buffer) { return buffer.data(); };
  const Buffer scratch(device, lowered.scratchBytes);
  check(launches.run({.inputs = mapped(inputs, address),
                      .outputs = mapped(outputs, address),
                      .scalars = job.scalars,
                      .allocateScratch = [&](int64_t) { return scratch.data(); },
                      .random = job.random}),
        "the driver refused a cooperative launch");
  device.synchronize();
  return mapped(outputs, [](const Buffer& buffer) { return buffer.read<std::byte>(); });
}

}  // namespace

DeviceIndex device() { return Device::preferred().index(); }

const DeviceDescription& deviceDescription() { return Device::preferred().description(); }

std::vector<JobResult> runAll(const std::vector<Job>& jobs) {
  std::vector<JobResult> results(jobs.size());
  std::vector<LoweredPlan> plans(jobs.size());
  const auto forEachSoundJob = [&](const std::function<void(size_t)>& step) {
    for (size_t i = 0; i < jobs.size(); ++i) {
      try {
        if (results[i].error.empty()) step(i);
      } catch (const std::exception& error) {
        results[i].error = error.what();
      }
    }
  };
  forEachSoundJob([&](size_t i) { plans[i] = lower(jobs[i], results[i].kernels); });
  buildKernels(plans, Device::preferred());
  forEachSoundJob([&](size_t i) { results[i].outputs = launch(jobs[i], plans[i]); });
  return results;
}

std::vector<Bytes> run(const Job& job) {
  std::vector<GeneratedKernel> kernels;
  return launch(job, lower(job, kernels));
}

std::string nvrtcErrors(const GeneratedKernel& kernel, int architecture) {
  try {
    std::ignore = loadableBinary({kernel.name, kernel.source}, architecture);
    return "";
  } catch (const InternalError& error) {
    return error.what();
  }
}

}  // namespace braze::test
