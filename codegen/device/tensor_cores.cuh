// Tiles of half-precision factors in shared memory, and the instructions that multiply them.
//
// A tile has some rows, and a depth of 64. It is stored in lines of 64 elements: one for each row,
// or if it is `Transposed`, one for each depth and each 64 rows.

// swizzled: permutes the 16-byte pieces of a line, so that those of 8 lines lie in different banks.
__device__ __forceinline__ uint32_t swizzled(uint32_t offset) {
  return offset ^ (offset >> 3 & 56);
}

// placeInTile: the offset of an element before the swizzle.
template <bool Transposed>
__device__ __forceinline__ uint32_t placeInTile(uint32_t row, uint32_t depth) {
  return Transposed ? row / 64 * 4096 + depth * 64 + row % 64 : row * 64 + depth;
}

// kIsBFloat16: tells the two half types apart.
template <class T>
constexpr bool kIsBFloat16 = false;
template <>
constexpr bool kIsBFloat16<bfloat16> = true;

// TileView: for the emulator, 16 depths of a tile from one row on.
#ifndef __CUDA_ARCH__
template <class T>
struct TileView {
  const T* tile;
  bool transposed;
  int row, depth;
  void read(int line, float (&values)[16]) const {
    for (int k = 0; k < 16; ++k) {
      const int at = transposed ? placeInTile<true>(row + line, depth + k)
                                : placeInTile<false>(row + line, depth + k);
      values[k] = Codec<T>::decode(tile[swizzled(at)].bits, 0);
    }
  }
};
#endif

// emulateProducts: what tensor cores add to this lane's sums, for 16 rows of `a`.
#ifndef __CUDA_ARCH__
template <class T>
void emulateProducts(float* sums, int columns, TileView<T> a, TileView<T> b) {
  float rows[2][16], column[16];
  for (int half = 0; half < 2; ++half) a.read(emulator::lane() / 4 + 8 * half, rows[half]);
  for (int i = 0; i < columns / 4; ++i) {
    b.read(i / 2 * 8 + emulator::lane() % 4 * 2 + i % 2, column);
    for (int half = 0; half < 2; ++half) {
      for (int k = 0; k < 16; ++k) sums[i / 2 * 4 + 2 * half + i % 2] += rows[half][k] * column[k];
    }
  }
}
#endif

// copyAsync: starts to copy 16 bytes to `offset` in a tile, or zeros where they do not exist.
template <class T>
__device__ __forceinline__ void copyAsync(T* tile, uint32_t offset, const T* source, bool exists) {
  T* const target = tile + swizzled(offset);
#ifdef __CUDA_ARCH__
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(sharedAddress(target)),
               "l"(source), "r"(exists ? 16 : 0)
               : "memory");
#else
  storeShared(target, exists ? load<8>(source) : Pack<T, 8>{});
#endif
}

// Fragment: one lane's part of 16 rows and 16 depths of a tile.
template <class T>
struct Fragment {
#ifdef __CUDA_ARCH__
  uint32_t words[4];
#else
  TileView<T> view;
#endif
};

// loadFragment: each lane names one line of one of the four 8 x 8 quarters.
template <bool Transposed, class T>
__device__ __forceinline__ Fragment<T> loadFragment(const T* tile, int row, int depth) {
#ifdef __CUDA_ARCH__
  const uint32_t lane = threadIdx.x % 32, line = lane % 8;
  const uint32_t place =
      placeInTile<Transposed>(row + (lane & 8), depth + lane / 16 * 8) + 64 * line;
  const uint32_t address = sharedAddress(tile + swizzled(place));
  Fragment<T> f;
#define BRAZE_LOAD_FRAGMENT(how)                                                         \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(f.words[0]), "=r"(f.words[1]), "=r"(f.words[2]), "=r"(f.words[3])  \
               : "r"(address)                                                            \
               : "memory")
  if constexpr (Transposed) {
    BRAZE_LOAD_FRAGMENT(".trans");
  } else {
    BRAZE_LOAD_FRAGMENT("");
  }
  return f;
#else
  return {{tile, Transposed, row, depth}};
#endif
}

// multiplyInWarp: adds 16 x 16 products to a warp's sums, of which each lane has 8.
template <class T>
__device__ __forceinline__ void multiplyInWarp(float* sums, Fragment<T> a, Fragment<T> b) {
#ifdef __CUDA_ARCH__
#define BRAZE_MMA(type)                                                                        \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                                   \
      ".f32 "                                                                                  \
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                        \
      : "+f"(sums[4 * i]), "+f"(sums[4 * i + 1]), "+f"(sums[4 * i + 2]), "+f"(sums[4 * i + 3]) \
      : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b.words[i]),   \
        "r"(b.words[i + 2]))
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    if constexpr (kIsBFloat16<T>) {
      BRAZE_MMA("bf16");
    } else {
      BRAZE_MMA("f16");
    }
  }
#else
  emulateProducts(sums, 16, a.view, b.view);
#endif
}

// TensorMap: tells the copy engine the shape of a tensor and of its tiles.
#ifdef __CUDA_ARCH__
struct alignas(64) TensorMap {
  char opaque[128];
};
#else
typedef emulator::TensorMap TensorMap;
#endif

// Arrival: a barrier in shared memory whose phase ends when the bytes that it expects have come.
struct alignas(8) Arrival {
  uint32_t missingBytes, phase;  // as the emulator keeps them
};

// startArrivals: readies N of them for the copy engine.
template <int N>
__device__ __forceinline__ void startArrivals(Arrival* arrivals) {
#ifdef __CUDA_ARCH__
#pragma unroll
  for (int i = 0; i < N; ++i) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(sharedAddress(arrivals + i))
                 : "memory");
  }
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#else
  for (int i = 0; i < N; ++i) arrivals[i] = {};
#endif
}

// expectBytes: says how many bytes end the current phase.
__device__ __forceinline__ void expectBytes(Arrival* arrival, uint32_t bytes) {
#ifdef __CUDA_ARCH__
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(sharedAddress(arrival)),
      "r"(bytes)
      : "memory");
#else
  arrival->missingBytes = bytes;
#endif
}

// awaitArrival: until phase number `phase` has ended. The emulator copies at once.
__device__ __forceinline__ void awaitArrival(Arrival* arrival, uint32_t phase) {
#ifdef __CUDA_ARCH__
  uint32_t ended;
  do {
    asm volatile(
        "{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, "
        "p;}"
        : "=r"(ended)
        : "r"(sharedAddress(arrival)), "r"(phase % 2)
        : "memory");
  } while (!ended);
#else
  if (arrival->phase != phase + 1) emulator::failAssertion("a tile is awaited out of turn");
#endif
}

// copyTile: has the copy engine fill swizzled lines from the box that starts at `inner` on the
// map's first axis and at `outer` on its last. What lies outside the tensor is zero.
template <int Rank, class T>
__device__ __forceinline__ void copyTile(T* tile, const TensorMap& map, Arrival* arrival, int inner,
                                         int outer) {
#ifdef __CUDA_ARCH__
#define BRAZE_COPY_TILE(rank, at)                                                     \
  asm volatile("cp.async.bulk.tensor." rank                                           \
               ".shared::cluster.global.mbarrier::complete_tx::bytes "                \
               "[%0], [%1, {" at "}], [%2];" ::"r"(sharedAddress(tile)),              \
               "l"(&map), "r"(sharedAddress(arrival)), "r"(inner), "r"(outer), "r"(0) \
               : "memory")
  if constexpr (Rank == 2) {
    BRAZE_COPY_TILE("2d", "%3, %4");
  } else {
    BRAZE_COPY_TILE("5d", "%3, %5, %5, %5, %4");
  }
#else
  int elements = 1;
  for (int axis = 0; axis < Rank; ++axis) elements *= map.box[axis];
  for (int i = 0; i < elements; ++i) {
    const char* source = map.base;
    bool exists = true;
    for (int axis = 0, rest = i; axis < Rank; rest /= map.box[axis++]) {
      const unsigned at = rest % map.box[axis] + (axis == 0 ? inner : axis == Rank - 1 ? outer : 0);
      exists = exists && at < map.extents[axis];
      source += at * map.strideBytes[axis];
    }
    tile[swizzled(i)] = exists ? *checkAccess((const T*)source, false) : T{};
  }
  arrival->missingBytes -= elements * sizeof(T);
  arrival->phase += arrival->missingBytes == 0;
#endif
}

// startProducts: from here on the sums belong to the warpgroup's tensor cores.
__device__ __forceinline__ void startProducts() {
#ifdef __CUDA_ARCH__
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#endif
}

// commitProducts: closes a group of them, and waits for the group before it.
__device__ __forceinline__ void commitProducts() {
#ifdef __CUDA_ARCH__
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
#endif
}

// awaitProducts: waits for all, and keeps the compiler from reading the sums earlier.
template <int Rows, int N>
__device__ __forceinline__ void awaitProducts(float (&sums)[Rows][N]) {
#ifdef __CUDA_ARCH__
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
#pragma unroll
  for (int i = 0; i < Rows * N; ++i) asm volatile("" : "+f"(sums[i / N][i % N])::"memory");
#endif
}

// tileDescriptor: a start, the steps to the next 64 rows and the next 8 lines, and the swizzle.
#ifdef __CUDA_ARCH__
template <bool Transposed, class T>
__device__ __forceinline__ uint64_t tileDescriptor(const T* tile, int row, int depth) {
  const uint32_t start =
      (sharedAddress(tile) & 0x3ffff) / 16 + placeInTile<Transposed>(row, depth) / 8;
  return uint64_t(1 << 30 | 1024 / 16) << 32 | (start + ((Transposed ? 8192 / 16 : 1) << 16));
}
#endif

// multiplyInWarpgroup: starts to add the products of 64 rows of `a` and all of `b`, at 16 depths.
template <bool TransposedA, bool TransposedB, class T, int N>
__device__ __forceinline__ void multiplyInWarpgroup(float (&sums)[N], const T* a, const T* b,
                                                    int row, int depth) {
#ifdef __CUDA_ARCH__
#define BRAZE_SUMS4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define BRAZE_SUMS16(i) BRAZE_SUMS4(i), BRAZE_SUMS4(i + 4), BRAZE_SUMS4(i + 8), BRAZE_SUMS4(i + 12)
#define BRAZE_SUMS32(i) BRAZE_SUMS16(i), BRAZE_SUMS16(i + 16)
#define BRAZE_SUMS64(i) BRAZE_SUMS32(i), BRAZE_SUMS32(i + 32)
#define BRAZE_TEN(t) \
  ",%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9"
#define BRAZE_FIRST30 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9" BRAZE_TEN(1) BRAZE_TEN(2)
#define BRAZE_FIRST60 BRAZE_FIRST30 BRAZE_TEN(3) BRAZE_TEN(4) BRAZE_TEN(5)
#define BRAZE_FIRST120 \
  BRAZE_FIRST60 BRAZE_TEN(6) BRAZE_TEN(7) BRAZE_TEN(8) BRAZE_TEN(9) BRAZE_TEN(10) BRAZE_TEN(11)
#define BRAZE_WGMMA_OF(type, columns, operands, ...)                                              \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" columns "k16.f32." type "." type " {" operands \
               ";"                                                                                \
               : __VA_ARGS__                                                                      \
               : "l"(tileDescriptor<TransposedA>(a, row, depth)),                                 \
                 "l"(tileDescriptor<TransposedB>(b, 0, depth)), "n"(int(TransposedA)),            \
                 "n"(int(TransposedB)))
#define BRAZE_WGMMA(...)                 \
  if constexpr (kIsBFloat16<T>) {        \
    BRAZE_WGMMA_OF("bf16", __VA_ARGS__); \
  } else {                               \
    BRAZE_WGMMA_OF("f16", __VA_ARGS__);  \
  }
  if constexpr (N == 32) {
    BRAZE_WGMMA("64", BRAZE_FIRST30 ",%30,%31}, %32, %33, 1, 1, 1, %34, %35", BRAZE_SUMS32(0))
  } else if constexpr (N == 64) {
    BRAZE_WGMMA("128", BRAZE_FIRST60 ",%60,%61,%62,%63}, %64, %65, 1, 1, 1, %66, %67",
                BRAZE_SUMS64(0))
  } else {
    BRAZE_WGMMA("256",
                BRAZE_FIRST120
                ",%120,%121,%122,%123,%124,%125,%126,%127}, %128, %129, 1, 1, 1, %130, %131",
                BRAZE_SUMS64(0), BRAZE_SUMS64(64))
  }
#else
  const int warp = threadIdx.x / 32 % 4;
  emulateProducts<T>(sums, 2 * N, {a, TransposedA, row + 16 * warp, depth},
                     {b, TransposedB, 0, depth});
#endif
}
