#include "frontend/executable/library_state.h"

#include <ATen/Context.h>
#include <ATen/cuda/CUDAContextLight.h>

#include <array>
#include <cstring>
#include <mutex>
#include <shared_mutex>

namespace braze::frontend {
namespace {

constexpr std::array kWorkspaces = {Workspace::Cublas, Workspace::CublasLt};

at::cuda::WorkspaceMapWithMutex& tableOf(Workspace workspace) {
  return workspace == Workspace::Cublas ? at::cuda::cublas_handle_stream_to_workspace()
                                        : at::cuda::cublaslt_handle_stream_to_workspace();
}

}  // namespace

void addLibrarySettings(Signature& signature) {
  // Its bytes hold all switches but those for TF32, and so also those that a later version adds.
  const at::Context& context = at::globalContext();
  std::array<int64_t, sizeof context / sizeof(int64_t)> words{};
  std::memcpy(words.data(), static_cast<const void*>(&context), sizeof words);
  for (const int64_t word : words) signature.add(word);
  for (const at::Float32Op op : {at::Float32Op::MATMUL, at::Float32Op::CONV}) {
    signature.add(static_cast<int64_t>(context.float32Precision(at::Float32Backend::CUDA, op)));
  }
}

uintptr_t addressOf(Workspace workspace) {
  if (workspace == Workspace::CublasLt)
    return reinterpret_cast<uintptr_t>(at::cuda::getCUDABlasLtWorkspace());
  const std::tuple<void*, void*> key(at::cuda::getCurrentCUDABlasHandle(),
                                     c10::cuda::getCurrentCUDAStream().stream());
  auto& table = tableOf(workspace);
  const std::shared_lock lock(table.mutex);
  return reinterpret_cast<uintptr_t>(table.map.at(key).get());
}

std::optional<Workspace> workspaceAt(uintptr_t address, c10::cuda::CUDAStream stream) {
  for (const Workspace workspace : kWorkspaces) {
    auto& table = tableOf(workspace);
    const std::shared_lock lock(table.mutex);
    for (const auto& [key, memory] : table.map) {
      if (std::get<1>(key) == stream.stream() &&
          reinterpret_cast<uintptr_t>(memory.get()) == address)
        return workspace;
    }
  }
  return std::nullopt;
}

void dropWorkspaces(c10::cuda::CUDAStream stream) {
  for (const Workspace workspace : kWorkspaces) {
    auto& table = tableOf(workspace);
    const std::lock_guard lock(table.mutex);
    std::erase_if(table.map,
                  [&](const auto& entry) { return std::get<1>(entry.first) == stream.stream(); });
  }
}

}  // namespace braze::frontend
