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

// copyToStash: starts to copy N elements.
template <int N, class T>
__device__ __forceinline__ void copyToStash(T* target, const T* source) {
#ifdef __CUDA_ARCH__
#pragma unroll
  for (int i = 0; i < N; i += 16 / sizeof(T)) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(sharedAddress(target + i)),
                 "l"(source + i)
                 : "memory");
  }
#else
  storeShared(target, load<N>(source));
#endif
}

// copyUpToEnd: likewise, but if the tensor has fewer elements `left`, it copies those one by one.
template <int N, class T, class Index>
__device__ __forceinline__ void copyUpToEnd(T* target, const T* source, Index left) {
  if (left >= N) return copyToStash<N>(target, source);
#pragma unroll 1
  for (int i = 0; i < left; ++i) storeShared(target + i, load<1>(source + i));
}

// awaitStash: until no more than the latest `pending` groups of copies are on their way.
__device__ __forceinline__ void awaitStash(int pending) {
#ifdef __CUDA_ARCH__
#define BRAZE_AWAIT(below, most) "setp.lt.s32 p, %0, " #below "; @p cp.async.wait_group " #most ";"
  asm volatile("{.reg .pred p; cp.async.wait_group 8;" BRAZE_AWAIT(8, 6) BRAZE_AWAIT(6, 4)
                   BRAZE_AWAIT(4, 3) BRAZE_AWAIT(3, 2) BRAZE_AWAIT(2, 1)
                       BRAZE_AWAIT(1, 0) "}" ::"r"(pending)
               : "memory");
#endif
}
