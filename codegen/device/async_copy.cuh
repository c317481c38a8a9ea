// Copies from global to shared memory that pass through no register.

// sharedAddress: as PTX names a place in shared memory.
#ifdef __CUDA_ARCH__
__device__ __forceinline__ uint32_t sharedAddress(const void* pointer) {
  return uint32_t(__cvta_generic_to_shared(pointer));
}
#endif

// commitCopies: closes a group of this thread's copies.
__device__ __forceinline__ void commitCopies() {
#ifdef __CUDA_ARCH__
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// awaitCopies: until all groups but the latest `Pending` have arrived.
template <int Pending>
__device__ __forceinline__ void awaitCopies() {
#ifdef __CUDA_ARCH__
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}

// copyToStash: starts to copy N elements. `SparesL2` leaves that cache to what has no stash.
template <int N, bool SparesL2, class T>
__device__ __forceinline__ void copyToStash(T* target, const T* source) {
#ifdef __CUDA_ARCH__
  uint64_t policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
#pragma unroll
  for (int i = 0; i < N; i += 16 / sizeof(T)) {
    const uint32_t to = sharedAddress(target + i);
    if constexpr (SparesL2) {
      asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2;" ::"r"(to),
                   "l"(source + i), "l"(policy)
                   : "memory");
    } else {
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(source + i)
                   : "memory");
    }
  }
#else
  storeShared(target, load<N>(source));
#endif
}

// awaitStash: until no more than the latest `pending` groups of copies are on their way.
template <int Most = 8>
__device__ __forceinline__ void awaitStash(int pending) {
  if constexpr (Most > 0) {
    if (pending < Most) return awaitStash<(Most > 4 ? Most - 2 : Most - 1)>(pending);
  }
  awaitCopies<Most>();
}
