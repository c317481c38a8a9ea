#include "frontend/call/generator.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <ATen/ops/empty.h>
#include <c10/cuda/CUDAStream.h>

#include <mutex>

#include "csrc/base/containers.h"

namespace braze::frontend {
namespace {

/// The CPU's generator has no offset. But the low 31 bits of its first word are never read again
/// once it has been seeded or has drawn, and are saved and restored with the rest, so they count.
RandomState drawOnCpu(at::CPUGeneratorImpl& generator, int streams) {
  constexpr uint32_t kCounter = 0x7fffffff;
  at::mt19937 engine = generator.engine();
  at::mt19937_data_pod data = engine.data();
  const uint32_t counter = data.state_[0] & kCounter;
  data.state_[0] = (data.state_[0] & ~kCounter) | ((counter + streams) & kCounter);
  engine.set_data(data);
  generator.set_engine(engine);
  return {.seed = mixHash(mixHash(data.seed_, data.state_[1]), data.next_),
          .offset = counter * kOffsetsPerStream};
}

/// Each replay of any graph sets the generator's own words anew.
RandomDraw withSnapshot(RandomState state, c10::Device device) {
  at::Tensor snapshot = at::empty({2}, at::TensorOptions(device).dtype(at::kLong));
  int64_t* next = snapshot.mutable_data_ptr<int64_t>();
  for (const int64_t** word : {&state.seedPointer, &state.offsetPointer}) {
    C10_CUDA_CHECK(cudaMemcpyAsync(next, *word, sizeof(int64_t), cudaMemcpyDeviceToDevice,
                                   c10::cuda::getCurrentCUDAStream(device.index())));
    *word = next++;
  }
  return {state, std::move(snapshot)};
}

}  // namespace

RandomDraw drawRandom(c10::Device device, int streams, bool again) {
  at::Generator generator = at::globalContext().defaultGenerator(device);
  const std::lock_guard lock(generator.mutex());
  if (device.is_cpu()) return {drawOnCpu(*generator.get<at::CPUGeneratorImpl>(), streams)};
  const at::PhiloxCudaState philox =
      generator.get<at::CUDAGeneratorImpl>()->philox_cuda_state(kOffsetsPerStream * streams);
  if (!philox.captured_) return {{.seed = philox.seed_.val, .offset = philox.offset_.val}};
  const RandomState state{.offset = philox.offset_intragraph_,
                          .seedPointer = philox.seed_.ptr,
                          .offsetPointer = philox.offset_.ptr};
  return again ? withSnapshot(state, device) : RandomDraw{state};
}

}  // namespace braze::frontend
