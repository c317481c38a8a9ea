#include "frontend/executable/dry_run.h"

#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/util/ScopeExit.h>

#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <memory>
#include <utility>

#include "csrc/base/containers.h"
#include "frontend/executable/allocation_hook.h"

namespace braze::frontend {
namespace {

/// A copy from a larger argument is not replayed.
constexpr int64_t kMostBytesForArgument = 8 << 20;
constexpr int64_t kRoomForOffsets = 4 << 20;

/// The distance between the two is an odd multiple of the alignment and spans some pages, so that a
/// pointer that is rounded to more than the alignment moves by another.
int64_t offsetFor(int64_t request, bool isSecond) {
  return kBufferAlignment * (2 * request + (isSecond ? 2 * request + 17 : 0));
}

/// One for each device. The caller keeps other threads' dry runs away.
c10::cuda::CUDAStream captureStreamOf(c10::DeviceIndex device) {
  static std::array<void*, C10_COMPILE_TIME_MAX_GPUS> streams{};
  if (streams.at(device) == nullptr) streams.at(device) = makeCaptureStream();
  return c10::cuda::getStreamFromExternal(static_cast<cudaStream_t>(streams.at(device)), device);
}

/// Kernels' arguments have padding, which holds whatever was on the stack before.
[[gnu::noinline]] void clearStack() {
  std::array<char, 128 << 10> below;
  explicit_bzero(below.data(), below.size());
}

class StepRunner {
 public:
  StepRunner(const Executable& executable, StandInMemory& memory, c10::cuda::CUDAStream stream)
      : executable_(executable), memory_(memory), stream_(stream) {}

  DryRun::StepNotes run(const Step& step) {
    notes_ = {.placements = workspaces_};
    allocations_.clear();
    Tensors operands =
        executable_.operandsOf(step, [&](int buffer) { return placeOperand(buffer); });
    FusionArguments launch{.capturedScalars = &notes_.scalars};
    for (const ScalarSource& scalar : step.scalars) launch.scalars.push_back(scalar.fixed);
    if (step.kernels && step.kernels->randomStreams() > 0)
      launch.random = placeDraw(step.kernels->randomStreams());
    {
      const AllocationHook hook(
          [this](size_t bytes) { return allocate(static_cast<int64_t>(bytes)); });
      clearStack();
      matchResults(step, step.run(std::move(operands), std::move(launch)));
    }
    for (const Allocation& allocation : allocations_) {
      if (!allocation.owner.expired()) keepAsWorkspace(notes_.placements[allocation.placement]);
    }
    return std::move(notes_);
  }

 private:
  struct Allocation {
    int placement;
    std::weak_ptr<c10::Storage> owner;
  };

  uintptr_t placeOperand(int index) {
    const Buffer& buffer = executable_.buffers[index];
    const int64_t bytes =
        buffer.isArgument() ? std::min(buffer.bytes, kMostBytesForArgument) : buffer.bytes;
    const uintptr_t address = memory_.place(bytes).address + buffer.misalignment;
    notes_.placements.push_back({base::Buffer{index}, address, buffer.bytes});
    return address;
  }

  RandomDraw placeDraw(int streams) {
    const RandomState state{.seed = memory_.number(), .offset = memory_.number()};
    notes_.placements.push_back({base::Seed{}, state.seed});
    notes_.placements.push_back({base::Offset{}, state.offset, static_cast<int64_t>(drawn_)});
    return {{.seed = state.seed,
             .offset = state.offset + std::exchange(drawn_, drawn_ + streams * kOffsetsPerStream)}};
  }

  c10::DataPtr allocate(int64_t bytes) {
    if (bytes == 0) return {nullptr, executable_.device};
    using Owner = std::shared_ptr<c10::Storage>;
    StandInMemory::Place place = memory_.place(bytes);
    auto owner = std::make_unique<Owner>(std::make_shared<c10::Storage>(std::move(place.block)));
    allocations_.push_back({count(notes_.placements), *owner});
    notes_.placements.push_back({base::Temporary{}, place.address, bytes});
    return {std::bit_cast<void*>(place.address), owner.release(),
            [](void* each) { delete static_cast<Owner*>(each); }, executable_.device};
  }

  void matchResults(const Step& step, const Tensors& results) {
    TORCH_CHECK(results.size() == step.results.size(), "it gives other results under capture");
    for (int i = 0; i < count(results); ++i) {
      const TensorRef& recorded = step.results[i];
      if (recorded.buffer == kNoBuffer) continue;
      const auto start = reinterpret_cast<uintptr_t>(results[i].storage().data());
      const auto placement = std::ranges::find(notes_.placements, start, &DryRun::Placement::value);
      TORCH_CHECK(placement != notes_.placements.end() && recorded.hasLayoutOf(results[i]) &&
                      placement->bytes <= executable_.buffers[recorded.buffer].bytes,
                  "it gives other results under capture");
      const Buffer& buffer = executable_.buffers[recorded.buffer];
      if (std::holds_alternative<base::Temporary>(placement->base) && !buffer.isArgument() &&
          &executable_.steps[buffer.firstStep] == &step) {
        placement->base = base::Buffer{recorded.buffer};
      }
      const auto* found = std::get_if<base::Buffer>(&placement->base);
      TORCH_CHECK(found != nullptr && found->index == recorded.buffer,
                  "it gives other results under capture");
    }
  }

  void keepAsWorkspace(DryRun::Placement& placement) {
    const std::optional<Workspace> workspace = workspaceAt(placement.value, stream_);
    TORCH_CHECK(workspace.has_value(), "it keeps memory for itself");
    placement.base = *workspace;
    workspaces_.push_back(placement);
  }

  const Executable& executable_;
  StandInMemory& memory_;
  c10::cuda::CUDAStream stream_;
  std::vector<DryRun::Placement> workspaces_;
  uint64_t drawn_ = 0;
  DryRun::StepNotes notes_;
  std::vector<Allocation> allocations_;
};

}  // namespace

StandInMemory::StandInMemory(const Executable& executable)
    : stream_(c10::cuda::getCurrentCUDAStream()) {
  for (const Buffer& buffer : executable.buffers) {
    leastBytes_ =
        std::max(leastBytes_, buffer.isArgument() ? std::min(buffer.bytes, kMostBytesForArgument)
                                                  : buffer.bytes);
  }
}

void StandInMemory::restart(bool isSecond) {
  requests_ = 0;
  isSecond_ = isSecond;
}

StandInMemory::Place StandInMemory::place(int64_t bytes) {
  const int64_t needed = offsetFor(requests_, /*isSecond=*/true) + kBufferAlignment + bytes;
  auto block = std::ranges::find_if(blocks_, [&](const c10::Storage& each) {
    return std::cmp_greater_equal(each.nbytes(), needed);
  });
  if (block == blocks_.end()) {
    const c10::cuda::CUDAStreamGuard guard(stream_);
    block = blocks_.emplace(block, c10::Storage::use_byte_size_t(),
                            std::max(needed, leastBytes_) + kRoomForOffsets,
                            c10::cuda::CUDACachingAllocator::get());
  }
  return {reinterpret_cast<uintptr_t>(block->data()) + offsetFor(requests_++, isSecond_), *block};
}

uint64_t StandInMemory::number() {
  constexpr uint64_t kNoAddress = uint64_t{1} << 62;
  return kNoAddress + offsetFor(requests_++, isSecond_);
}

std::optional<DryRun> dryRun(const Executable& executable, Piece piece, StandInMemory& memory,
                             Obstacles& obstacles) {
  const c10::cuda::CUDAStream stream = captureStreamOf(executable.device.index());
  const c10::cuda::CUDAStreamGuard guard(stream);
  const auto cleanUp = c10::make_scope_exit([&] { dropWorkspaces(stream); });
  StepRunner runner(executable, memory, stream);
  std::vector<DryRun::StepNotes> steps;
  std::optional<Capture> capture(stream.stream());
  for (const Step& step :
       std::span(executable.steps).subspan(piece.begin, piece.end - piece.begin)) {
    const auto refuse = [&](std::string_view reason) {
      obstacles.try_emplace(step.instruction, c10::str(step.name, ": ", reason));
      capture.reset();
      std::ignore = cudaGetLastError();
      dropWorkspaces(stream);
      capture.emplace(stream.stream());
    };
    try {
      DryRun::StepNotes notes = runner.run(step);
      const std::optional<int> nodes = capture->nodes();
      TORCH_CHECK(nodes.has_value(), "no CUDA graph can hold it");
      notes.endNode = *nodes;
      steps.push_back(std::move(notes));
    } catch (const c10::OutOfMemoryError&) {
      throw;
    } catch (const c10::Error& error) {
      refuse(error.what_without_backtrace());
    } catch (const std::runtime_error& error) {
      refuse(error.what());
    }
  }
  if (count(steps) < piece.end - piece.begin) return std::nullopt;
  return DryRun{CapturedGraph(capture->finish()), std::move(steps)};
}

}  // namespace braze::frontend
