// Index arithmetic.

// clampIndex: the last place, for a hole.
template <class Index, class Unsigned>
__device__ __forceinline__ Index clampIndex(Index at, Index extent) {
  return Unsigned(at) < Unsigned(extent - 1) ? at : extent - 1;
}

// Divisor: divides a number below 2^31 by multiplying, with constants from the host.
struct Divisor {
  uint32_t factor, shift;
  __device__ __forceinline__ int quotient(uint32_t n) const {
    return uint64_t(n) * factor >> shift;
  }
};

// floorIndex: division that rounds down, by a positive number.
template <class Index>
__device__ __forceinline__ Index floorIndex(Index a, Index b) {
  return (a < 0 ? a - b + 1 : a) / b;
}

// checkIndex: an index that was read from a tensor, or -1. Where it counts, a bad one is an error.
#ifdef __CUDA_ARCH__
extern "C" __device__ void __assertfail(const char*, const char*, unsigned, const char*, size_t);
#endif
template <class Index>
__device__ __forceinline__ Index checkIndex(int64_t index, Index extent, bool counts) {
  const bool good = uint64_t(index) < uint64_t(extent);
#ifdef __CUDA_ARCH__
  if (counts && !good) __assertfail("index out of bounds", "braze", 0, "gather", 1);
#else
  if (counts && !good) emulator::failAssertion("index out of bounds");
#endif
  return good ? Index(index) : -1;
}
