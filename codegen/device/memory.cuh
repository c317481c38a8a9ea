// Loads and stores, and the registers that hold what they move.

// WordOf: the register type that holds `Bytes` bytes of T.
template <class T, int Bytes, bool Narrow = (sizeof(T) < 4)>
struct WordOf {
  typedef T Type;
};
template <class T>
struct WordOf<T, 1, true> {
  typedef uint8_t Type;
};
template <class T>
struct WordOf<T, 2, true> {
  typedef uint16_t Type;
};
template <class T>
struct WordOf<T, 4, true> {
  typedef uint32_t Type;
};

// Pack: N neighbouring elements as they lie in memory. They are unpacked only when they are read.
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
  static constexpr bool kNarrow = sizeof(T) < 4;
  static constexpr int kBits = 8 * sizeof(T);
  static constexpr int kPerWord = !kNarrow ? 1 : N * kBits < 32 ? N : 32 / kBits;
  typedef typename WordOf<T, sizeof(T) * kPerWord>::Type Word;
  Word words[N / kPerWord];
  __device__ __forceinline__ auto operator[](int i) const {
    if constexpr (kNarrow) {
      return Codec<T>::decode(words[i / kPerWord], i % kPerWord);
    } else {
      return words[i];
    }
  }
  __device__ __forceinline__ Pack<T, 1> part(int i) const {
    if constexpr (kNarrow) {
      return {{typename Pack<T, 1>::Word(words[i / kPerWord] >> i % kPerWord * kBits)}};
    } else {
      return {{words[i]}};
    }
  }
  // The lane must still be zero.
  template <class Single>
  __device__ __forceinline__ void insert(int i, Single single) {
    if constexpr (kNarrow) {
      words[i / kPerWord] |= uint32_t(single.words[0]) << i % kPerWord * kBits;
    } else {
      words[i] = single.words[0];
    }
  }
  // `order` leaves the bytes where they are, but the compiler cannot know that.
  __device__ __forceinline__ void disguise(uint32_t order) {
#ifdef __CUDA_ARCH__
#pragma unroll
    for (int i = 0; i < N / kPerWord; ++i) words[i] = __byte_perm(words[i], 0, order);
#endif
  }
};

// pack: rounds values to T and lays them out for memory.
template <class T, class Lane, int N>
__device__ __forceinline__ Pack<T, N> pack(const Lane (&lanes)[N]) {
  typedef Pack<T, N> Result;
  Result result;
#pragma unroll
  for (int i = 0; i < N; i += Result::kPerWord) {
    auto& word = result.words[i / Result::kPerWord];
    if constexpr (Result::kNarrow) {
      word = Codec<T>::encode(lanes[i], lanes[i + (N > 1)]);
      if constexpr (Result::kPerWord == 4)
        word |= Codec<T>::encode(lanes[i + 2], lanes[i + 3]) << 16;
    } else {
      word = lanes[i];
    }
  }
  return result;
}

// computedHere: keeps the compiler from moving the work for a store under its guard, after which
// it would hold every partial result that a later pass shares.
template <class T, int N>
__device__ __forceinline__ Pack<T, N> computedHere(Pack<T, N> value) {
#ifdef __CUDA_ARCH__
#pragma unroll
  for (const auto word : value.words) {
    if constexpr (sizeof(word) == 4) asm volatile("" ::"r"(*(const uint32_t*)&word));
  }
#endif
  return value;
}

// checkAccess: lets the emulator see each access to global memory.
template <class T>
__device__ __forceinline__ T* checkAccess(T* address, bool write) {
#ifndef __CUDA_ARCH__
  for (int at = 0; at < sizeof(T); at += alignof(T)) {
    emulator::checkAccess((const char*)address + at, alignof(T), write);
  }
#endif
  return address;
}

// prefetch: has L2 fetch what will be loaded soon.
__device__ __forceinline__ void prefetch(const void* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#else
  checkAccess((const char*)address, false);
#endif
}

// load: N elements of global memory in one access.
template <int N, class T>
__device__ __forceinline__ Pack<T, N> load(const T* address) {
  return *checkAccess((const Pack<T, N>*)address, false);
}

// loadWithLine: likewise for 16 bytes, and has L2 fetch the rest of their line for others.
template <int N, class T>
__device__ __forceinline__ Pack<T, N> loadWithLine(const T* address) {
#ifdef __CUDA_ARCH__
  uint32_t words[4];
  asm volatile("ld.global.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "l"(address));
  Pack<T, N> lanes;
  memcpy(&lanes, words, sizeof(lanes));
  return lanes;
#else
  return load<N>(address);
#endif
}

// store: N elements to global memory in one access.
template <class T, int N>
__device__ __forceinline__ void store(T* address, Pack<T, N> value) {
  *checkAccess((Pack<T, N>*)address, true) = value;
}

// loadShared: N elements of shared memory in one access.
template <int N, class T>
__device__ __forceinline__ Pack<T, N> loadShared(const T* address) {
  return *(const Pack<T, N>*)address;
}

// storeShared: N elements to shared memory in one access.
template <class T, int N>
__device__ __forceinline__ void storeShared(T* address, Pack<T, N> value) {
  *(Pack<T, N>*)address = value;
}

// sharedAt: a buffer in the block's shared memory.
template <class T>
__device__ __forceinline__ T* sharedAt(int offset) {
#ifdef __CUDA_ARCH__
  extern __shared__ __align__(1024) char sharedBytes[];
  return (T*)(sharedBytes + offset);
#else
  return (T*)(emulator::sharedMemory() + offset);
#endif
}
