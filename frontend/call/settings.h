#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

namespace braze::frontend {

/// What groups do with CPU tensors.
enum class CpuEngine : uint8_t {
  PyTorch,
  Emulator,
  /// For tests of the translation: the reference evaluator stands in for the kernels.
  Reference,
  /// Likewise, with eager's rules on CUDA, where 0-dim arguments play tensors on the host.
  ReferenceAsCuda,
};

inline std::atomic<CpuEngine> cpuEngine = CpuEngine::PyTorch;

/// CUDA fails a thread that synchronises the device while another captures a graph. So captures run
/// inside this function, if there is one, which keeps Python's other threads waiting.
using ThreadPause = void (*)(const std::function<void()>& work);
inline std::atomic<ThreadPause> threadPause = nullptr;

/// A smaller result never takes an argument's memory, since that needs kernels of its own.
inline std::atomic<int64_t> leastDonatedBytes = 128 << 20;

/// How many Fusions the reference evaluator has run.
inline std::atomic<int64_t> referenceRuns = 0;

}  // namespace braze::frontend
