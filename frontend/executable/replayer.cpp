#include "frontend/executable/replayer.h"

#include <c10/cuda/CUDAStream.h>

#include <utility>

#include "csrc/base/containers.h"
#include "frontend/call/call_log.h"
#include "frontend/call/failure.h"
#include "frontend/call/settings.h"
#include "frontend/executable/form_replayers.h"
#include "frontend/executable/replay.h"
#include "frontend/graph/observer.h"
#include "runtime/options.h"
#include "runtime/stats.h"

namespace braze::frontend {
namespace {

/// Fewer are launched as quickly by themselves.
constexpr int kLeastLaunches = 5;
/// A capture costs about as much as this many calls. So a routine that has met many signatures
/// waits that long before it takes the next for one that will stay.
constexpr int kCallsPerCapture = 16;
constexpr int kMaxReplayerDepth = 3;

bool isForced() { return options().replay == ReplayMode::Always; }

/// Completes the signature of some arguments. Gives the device if they allow a replay now.
std::optional<c10::Device> addPlacement(Signature& signature) {
  if (!signature.isPlain()) return std::nullopt;
  std::optional<c10::Device> device;
  if (cpuEngine != CpuEngine::PyTorch && isForced()) device = c10::kCPU;
  for (int leaf = 0; leaf < signature.leaves(); ++leaf) {
    if (!signature.leaf(leaf).isTensor() || !signature.leaf(leaf).toTensor().defined()) continue;
    const at::Tensor& tensor = signature.leaf(leaf).toTensor();
    if (tensor.is_cuda()) device = tensor.device();
    const auto misalignment =
        static_cast<int64_t>(tensor.is_cuda() ? addressOf(tensor) % kBufferAlignment : 0);
    signature.add(misalignment << 2 | int{tensor.requires_grad()} << 1 |
                  int{tensor.is_inference()});
  }
  if (!device) return std::nullopt;
  addLibrarySettings(signature);
  signature.add(valueOf(Counter::Tuned));
  if (device->is_cpu()) return device;

  // Launches of one graph wait for each other, so each stream has graphs of its own.
  cudaStream_t stream = c10::cuda::getCurrentCUDAStream(device->index()).stream();
  CUcontext context = nullptr;
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  driver().cuCtxGetCurrent(&context);
  driver().cuStreamIsCapturing(stream, &capture);
  signature.add(reinterpret_cast<int64_t>(stream));
  signature.add(reinterpret_cast<int64_t>(context));
  return capture == CU_STREAM_CAPTURE_STATUS_NONE ? device : std::nullopt;
}

bool hasGraphs(c10::Device device) {
  return device.is_cpu() ||
         canReplayOn(device.index(), c10::cuda::getCurrentCUDAStream(device.index()).stream());
}

}  // namespace

Replayer::Replayer(Routine routine, int depth) : routine_(std::move(routine)), depth_(depth) {}

void Replayer::run(Stack& stack) {
  if (isTooShort_.load(std::memory_order_relaxed) || options().replay == ReplayMode::Off ||
      CallLog::active() != nullptr || Observer::active() != nullptr || isDispatchIntercepted()) {
    return frontend::run(routine_, stack);
  }
  Signature signature;
  for (const c10::IValue& argument : std::span(stack).last(routine_.parameters))
    signature.add(argument, /*pinned=*/true);
  const std::optional<c10::Device> device = addPlacement(signature);
  if (!device) return frontend::run(routine_, stack);

  const auto entry = outcomes_.findOrInsert(
      signature.key(), [&] { return hasGraphs(*device) ? cold() : Outcome(); });
  const Outcome& outcome = entry->value;
  if (outcome.replay) {
    const Replay::Fit fit = outcome.replay->fits(signature);
    if (fit == Replay::Fit::Yes) return outcome.replay->run(signature, routine_.parameters, stack);
    if (fit == Replay::Fit::Aliasing) outcomes_.insert(entry->key, cold());
  } else if (outcome.callsUntilHot && --*outcome.callsUntilHot == 0) {
    ++recordings_;
    outcomes_.insert(entry->key, cold());  // in case the call throws
    outcomes_.insert(entry->key, outcomeOf(runAndRecord(routine_, signature, *device, stack)));
    return;
  }
  frontend::run(outcome.split ? *outcome.split : routine_, stack);
}

Replayer::Outcome Replayer::cold() const {
  // The first call of all compiles, and one that is split off has been hot as part of another.
  int calls = isForced() ? 1 : std::min(recordings_ + (depth_ == 0 ? 2 : 1), kCallsPerCapture);
  // Calls are counted towards tuning only while they run step by step.
  if (options().tune == TuneMode::Auto) calls += kCallsBeforeAutoTuning;
  return {std::make_shared<std::atomic<int>>(calls)};
}

Replayer::Outcome Replayer::outcomeOf(Recording recording) {
  auto& [executable, obstacles] = recording;
  try {
    if (executable.launches() < (isForced() ? 1 : kLeastLaunches)) {
      isTooShort_ = !isForced();
      return {};
    }
    std::vector<PieceGraph> pieces;
    if (obstacles.empty()) pieces = captureInPieces(executable, obstacles);
    if (!obstacles.empty()) return {.split = splitAround(obstacles)};
    dump("replay", [&] { return c10::str(pieces.size(), " graphs\n", toString(executable)); });
    return {.replay = std::make_shared<Replay>(std::move(executable), std::move(pieces))};
  } catch (const c10::OutOfMemoryError&) {
    return cold();
  } catch (const std::runtime_error&) {
    absorbFailure(nullptr, executable.device);
    return {};
  }
}

std::shared_ptr<const Routine> Replayer::splitAround(const Obstacles& obstacles) {
  for (const auto& obstacle : obstacles)
    dump("replay", [&] { return "not replayed: " + obstacle.second; });
  if (depth_ == kMaxReplayerDepth) return nullptr;
  const std::vector<int> instructions =
      mapped(obstacles, [](const auto& obstacle) { return obstacle.first; });
  const std::lock_guard lock(splitting_);
  std::shared_ptr<const Routine>& split = splits_[instructions];
  if (!split) split = std::make_shared<Routine>(formReplayers(routine_, instructions, depth_ + 1));
  return split;
}

}  // namespace braze::frontend
