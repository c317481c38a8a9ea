// Philox4x32-10, keyed so that a value depends only on seed, offset, stream and element.

// RandomKey: the seed, and the first counter of this call.
struct RandomKey {
  uint64_t seed, counter;
};

// RandomState: the generator's state, which a CUDA graph keeps in memory.
struct RandomState {
  uint64_t seed, offset;
  const int64_t *seedPointer, *offsetPointer;
  __device__ __forceinline__ RandomKey resolve() const {
    if (seedPointer == nullptr) return {seed, offset / 4};
    return {uint64_t(*seedPointer), (*offsetPointer + offset) / 4};
  }
};

// RandomWords: the bits of four neighbouring elements.
struct RandomWords {
  uint32_t a, b, c, d;
};

// philox: the words for elements 4 * group to 4 * group + 3.
__device__ __forceinline__ RandomWords philox(RandomKey key, int stream, uint64_t group) {
  const uint64_t counter = key.counter + stream;
  RandomWords w = {uint32_t(counter), uint32_t(counter >> 32), uint32_t(group),
                   uint32_t(group >> 32)};
  uint32_t low = key.seed, high = key.seed >> 32;
#pragma unroll
  for (int pass = 0; pass < 10; ++pass, low += 0x9e3779b9u, high += 0xbb67ae85u) {
    // Written as 64-bit products, each would cost a further addition.
    w = {__umulhi(w.c, 0xcd9e8d57u) ^ w.b ^ low, w.c * 0xcd9e8d57u,
         __umulhi(w.a, 0xd2511f53u) ^ w.d ^ high, w.a * 0xd2511f53u};
  }
  return w;
}

// uniform: one of the words as a number in [0, 1).
__device__ __forceinline__ float uniform(RandomWords w, int lane) {
  const uint32_t word = lane == 0 ? w.a : lane == 1 ? w.b : lane == 2 ? w.c : w.d;
  return float(word >> 8) * 5.9604644775390625e-8f;
}
