// Waiting for other blocks and kernels.

// awaitPreviousKernel: a kernel may start early; from here on it sees all earlier work.
__device__ __forceinline__ void awaitPreviousKernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// inWholeWarp: true only if it holds in this thread, and false if it fails in one that runs with
// it.
__device__ __forceinline__ bool inWholeWarp(bool holds) {
#ifdef __CUDA_ARCH__
  return __all_sync(__activemask(), holds);
#else
  return holds;
#endif
}

// syncGrid: a barrier for all blocks of a cooperative launch, on the counter that the driver gives.
__device__ __forceinline__ void syncGrid() {
#ifdef __CUDA_ARCH__
  __syncthreads();
  if (threadIdx.x == 0) {
    uint32_t high, low, before, now;
    asm("mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;" : "=r"(high), "=r"(low));
    const uint64_t counter = (uint64_t(high) << 32 | low) + 4;
    // The steps of all blocks add up to 2^31, so the last arrival flips the top bit.
    const uint32_t step = blockIdx.x == 0 ? 0x80000001u - gridDim.x : 1;
    asm volatile("atom.add.release.gpu.u32 %0, [%1], %2;"
                 : "=r"(before)
                 : "l"(counter), "r"(step)
                 : "memory");
    do {
      asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(now) : "l"(counter) : "memory");
    } while (int(now ^ before) >= 0);
  }
  __syncthreads();
#else
  emulator::gridSync();
#endif
}

// arriveAtCluster: says that this thread runs and reads no shared memory that others will write.
__device__ __forceinline__ void arriveAtCluster() {
#ifdef __CUDA_ARCH__
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
#else
  emulator::clusterArrive();
#endif
}

// waitForCluster: until all threads of the cluster have arrived.
__device__ __forceinline__ void waitForCluster() {
#ifdef __CUDA_ARCH__
  asm volatile("barrier.cluster.wait;" ::: "memory");
#else
  emulator::clusterWait();
#endif
}

// syncCluster: a barrier for the cluster that makes its writes to shared memory visible.
__device__ __forceinline__ void syncCluster() {
#ifdef __CUDA_ARCH__
  asm volatile("barrier.cluster.arrive;" ::: "memory");
#else
  emulator::clusterArrive();
#endif
  waitForCluster();
}

// inBlock: the same place in the shared memory of another block of the cluster.
template <class T>
__device__ __forceinline__ T* inBlock(T* address, int rank) {
#ifdef __CUDA_ARCH__
  asm("mapa.u64 %0, %0, %1;" : "+l"(address) : "r"(rank));
  return address;
#else
  return (T*)emulator::mapShared(address, rank);
#endif
}
