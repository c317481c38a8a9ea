#include "frontend/executable/replay.h"

#include <c10/core/CPUAllocator.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>

#include <bit>
#include <cstring>
#include <utility>

#include "csrc/base/containers.h"
#include "frontend/call/extents.h"
#include "runtime/stats.h"

namespace braze::frontend {
namespace {

/// As any floating type it is NaN.
constexpr int kPoison = 0xff;

/// The memory of one call.
class Frame {
 public:
  Frame(const Executable& executable, const Signature& signature)
      : executable_(executable),
        signature_(signature),
        allocator_(executable.device.is_cuda() ? c10::cuda::CUDACachingAllocator::get()
                                               : c10::GetCPUAllocator()),
        addresses_(executable.buffers.size()),
        storages_(executable.buffers.size()) {
    for (const Argument& argument : executable.arguments) {
      const at::Tensor& tensor = signature.leaf(argument.leaf).toTensor();
      if (executable.buffers[argument.buffer].isWritten)
        tensor.mutable_data_ptr();  // ends any copy-on-write sharing
      addresses_[argument.buffer] = addressOf(tensor) - argument.offsetBytes;
    }
  }

  void run(const PieceGraph& piece) {
    if (executable_.device.is_cpu()) {
      emulate(piece);
    } else if (!launch(piece)) {
      for (const int buffer : piece.memory.allocated) free(buffer);
      runStepByStep(piece.piece);
    }
    for (const int buffer : piece.memory.freed) free(buffer);
  }

  Tensors results() const {
    const bool sharesVersions =
        !c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::ADInplaceOrView);
    Tensors tensors;
    tensors.reserve(executable_.resultTensors.size());
    for (const TensorRef& result : executable_.resultTensors) {
      const at::Tensor* base =
          baseOf(result, std::span(tensors).first(sharesVersions ? tensors.size() : 0));
      tensors.push_back(base != nullptr ? viewOf(*base, result, sharesVersions)
                                        : result.on(storageOf(result.buffer)));
    }
    return tensors;
  }

 private:
  [[nodiscard]] c10::Storage allocate(int64_t bytes) const {
    return {c10::Storage::use_byte_size_t(), bytes, allocator_, /*resizable=*/true};
  }

  void hold(int buffer, c10::Storage storage) {
    addresses_[buffer] = reinterpret_cast<uintptr_t>(storage.data());
    storages_[buffer] = std::move(storage);
  }

  void free(int buffer) {
    addresses_[buffer] = 0;
    storages_[buffer] = {};
  }

  /// Returns the arena.
  c10::DataPtr allocateFor(const MemoryPlan& plan) {
    c10::DataPtr arena = allocator_->allocate(plan.arenaBytes);
    for (const int buffer : plan.allocated)
      hold(buffer, allocate(executable_.buffers[buffer].bytes));
    return arena;
  }

  /// False, with nothing run, if the driver refuses or there is no room for all at once.
  bool launch(const PieceGraph& piece) {
    c10::DataPtr arena;
    try {
      arena = allocateFor(piece.memory);
    } catch (const c10::OutOfMemoryError&) {
      return false;
    }
    RandomState random;
    if (piece.randomStreams > 0)
      random = drawRandom(executable_.device, piece.randomStreams, /*again=*/false).state;
    const Overloaded valueOf{
        [&](const base::Buffer& buffer) -> uint64_t { return addresses_[buffer.index]; },
        [](const base::Temporary& /*never*/) -> uint64_t { return 0; },
        [&](const base::Arena& /*arena*/) { return reinterpret_cast<uint64_t>(arena.get()); },
        [](Workspace workspace) -> uint64_t { return addressOf(workspace); },
        [&](const base::Seed& /*seed*/) { return random.seed; },
        [&](const base::Offset& /*offset*/) { return random.offset; },
        [&](const base::Scalar& scalar) {
          return encodeScalar(scalar.source.valueIn(signature_), scalar.dtype);
        }};
    const auto bases =
        mapped(piece.bases, [&](const Base& base) { return std::visit(valueOf, base); });
    if (!piece.graph->launch(bases, c10::cuda::getCurrentCUDAStream().stream())) return false;
    increment(Counter::Launches, piece.launches);
    return true;
  }

  /// Uses the memory as a graph would, and poisons whatever is not alive.
  void emulate(const PieceGraph& piece) {
    const c10::DataPtr arena = allocateFor(piece.memory);
    if (arena) std::memset(arena.get(), kPoison, piece.memory.arenaBytes);
    for (const MemoryPlan::Slot& slot : piece.memory.arena)
      addresses_[slot.buffer] = reinterpret_cast<uintptr_t>(arena.get()) + slot.offset;
    runStepByStep(piece.piece);
    increment(Counter::Replays);
  }

  void runStepByStep(Piece piece) {
    for (int i = piece.begin; i < piece.end; ++i) {
      const Step& step = executable_.steps[i];
      FusionArguments launch;
      for (const ScalarSource& scalar : step.scalars)
        launch.scalars.push_back(scalar.valueIn(signature_));
      const Tensors results =
          step.run(executable_.operandsOf(step, [&](int buffer) { return addresses_[buffer]; }),
                   std::move(launch));
      for (int j = 0; j < count(results); ++j) keep(step.results.at(j), results[j], i);
      for (const auto* tensors : {&step.operands, &step.results}) {
        for (const TensorRef& tensor : *tensors) discardIfDead(tensor.buffer, i);
      }
    }
  }

  void keep(const TensorRef& recorded, const at::Tensor& result, int step) {
    if (recorded.buffer == kNoBuffer) return;
    TORCH_INTERNAL_ASSERT(recorded.hasLayoutOf(result),
                          "a step's result has another layout than was recorded");
    if (executable_.buffers[recorded.buffer].firstStep != step) return;
    if (executable_.device.is_cuda()) return hold(recorded.buffer, result.storage());
    std::memcpy(std::bit_cast<void*>(addresses_[recorded.buffer]), result.storage().data(),
                executable_.buffers[recorded.buffer].bytes);
  }

  void discardIfDead(int index, int step) {
    if (index == kNoBuffer || addresses_[index] == 0) return;
    const Buffer& buffer = executable_.buffers[index];
    if (buffer.isArgument() || buffer.isResult || buffer.lastStep != step) return;
    if (executable_.device.is_cpu())
      std::memset(std::bit_cast<void*>(addresses_[index]), kPoison, buffer.bytes);
    free(index);
  }

  [[nodiscard]] c10::Storage storageOf(int buffer) const {
    return buffer == kNoBuffer ? allocate(0) : storages_[buffer];
  }

  /// The argument that `result` is a view of, or else the first of the `earlier` results in its
  /// buffer.
  [[nodiscard]] const at::Tensor* baseOf(const TensorRef& result,
                                         std::span<const at::Tensor> earlier) const {
    if (result.buffer == kNoBuffer) return nullptr;
    if (const int leaf = executable_.buffers[result.buffer].leaf; leaf >= 0)
      return &signature_.leaf(leaf).toTensor();
    for (size_t i = 0; i < earlier.size(); ++i) {
      if (executable_.resultTensors[i].buffer == result.buffer) return &earlier[i];
    }
    return nullptr;
  }

  [[nodiscard]] at::Tensor viewOf(const at::Tensor& base, const TensorRef& result,
                                  bool sharesVersion) const {
    const bool isArgument = executable_.buffers[result.buffer].isArgument();
    const int64_t start = isArgument ? base.storage_offset() * base.element_size() /
                                           static_cast<int64_t>(c10::elementSize(result.dtype))
                                     : 0;
    if (result.isView && base.scalar_type() == result.dtype)
      return base.as_strided(result.sizes, result.strides, start + result.offset);
    at::Tensor view = result.on(base.storage(), start);
    if (sharesVersion && !base.is_inference() && !view.is_inference()) {
      view.unsafeGetTensorImpl()->set_version_counter(
          base.unsafeGetTensorImpl()->version_counter());
    }
    return view;
  }

  const Executable& executable_;
  const Signature& signature_;
  c10::Allocator* allocator_;
  std::vector<uintptr_t> addresses_;
  std::vector<c10::Storage> storages_;  ///< of the buffers that are allocated by themselves
};

}  // namespace

Replay::Replay(Executable executable, std::vector<PieceGraph> pieces)
    : executable_(std::move(executable)), pieces_(std::move(pieces)) {
  for (const Step& step : executable_.steps) {
    append(hostScalars_,
           filtered(step.scalars, [](const ScalarSource& scalar) { return scalar.leaf >= 0; }));
  }
  writesArguments_ = anyOf(executable_.buffers, [](const Buffer& buffer) {
    return buffer.isArgument() && buffer.isWritten;
  });
}

Replay::Fit Replay::fits(const Signature& signature) const {
  const auto startOf = [&](int leaf) { return addressOf(signature.leaf(leaf).toTensor()); };
  for (const auto& [first, second] : executable_.repeats) {
    if (identityOf(signature.leaf(first)) != identityOf(signature.leaf(second)))
      return Fit::Aliasing;
  }
  for (const int leaf : executable_.donatedLeaves) {
    if (!mayBeDonated(signature.leaf(leaf))) return Fit::NotThisCall;
  }
  std::vector<Extent> extents;
  for (const Argument& argument : executable_.arguments) {
    const Buffer& buffer = executable_.buffers[argument.buffer];
    if (argument.leaf != buffer.leaf) {
      if (startOf(argument.leaf) != startOf(buffer.leaf) + argument.offsetBytes)
        return Fit::Aliasing;
    } else if (writesArguments_) {
      extents.push_back({startOf(buffer.leaf), buffer.bytes, buffer.isWritten});
    }
  }
  const auto isInRange = [&](const ScalarSource& scalar) {
    return scalar.use.admits(scalar.valueIn(signature));
  };
  return !overlapsWritten(extents) && allOf(hostScalars_, isInRange) ? Fit::Yes : Fit::NotThisCall;
}

void Replay::run(const Signature& signature, int parameters, Stack& stack) const {
  c10::cuda::OptionalCUDAGuard guard;
  if (executable_.device.is_cuda()) guard.set_device(executable_.device);
  for (const int leaf : executable_.bumpedLeaves)
    signature.leaf(leaf).unsafeToTensorImpl()->bump_version();
  Frame frame(executable_, signature);
  for (const PieceGraph& piece : pieces_) {
    frame.run(piece);
    for (const int parameter : piece.memory.freedParameters)
      stack[stack.size() - parameters + parameter] = {};
  }
  increment(Counter::Unfused, executable_.unfused);
  increment(Counter::Fallbacks, executable_.fallbacks);
  Tensors results = frame.results();
  executable_.results.push(&signature, results, parameters, stack);
}

}  // namespace braze::frontend
