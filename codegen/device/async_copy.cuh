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

// copyToStash: starts to copy N elements, or the `left` that the tensor still has.
template <int N, class T, class Index>
__device__ __forceinline__ void copyToStash(T* target, const T* source, Index left) {
#pragma unroll
  for (int i = 0; i < N && i < left; i += 16 / sizeof(T)) {
    const int bytes = left - i < Index(16 / sizeof(T)) ? (left - i) * sizeof(T) : 16;
#ifdef __CUDA_ARCH__
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(sharedAddress(target + i)),
                 "l"(source + i), "r"(bytes)
                 : "memory");
#else
    for (int j = i; j < i + bytes / int(sizeof(T)); ++j)
      storeShared(target + j, load<1>(source + j));
#endif
  }
}

// awaitStash: until no more than the latest `pending` groups of copies are on their way.
template <int Most = 8>
__device__ __forceinline__ void awaitStash(int pending) {
  if constexpr (Most > 0) {
    if (pending < Most) return awaitStash<(Most > 4 ? Most - 2 : Most - 1)>(pending);
  }
  awaitCopies<Most>();
}
