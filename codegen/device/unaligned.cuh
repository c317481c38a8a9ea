// Loads of neighbouring elements that start at any address.

// loadInside: those of N elements that lie among the tensor's first `span`, one by one. They are
// shifted in from the top, which keeps the code short.
template <int N, class T, class Index>
__device__ __forceinline__ Pack<T, N> loadInside(const T* tensor, Index offset, Index span) {
  constexpr int kWords = sizeof(Pack<T, N>) / 4;
  typedef typename WordOf<T, sizeof(T), true>::Type Bits;
  uint32_t words[kWords + 1] = {};
#pragma unroll 1
  for (Index at = offset; at < offset + N; ++at) {
    words[kWords] = at >= 0 && at < span ? load<1>((const Bits*)tensor + at).words[0] : 0;
#pragma unroll
    for (int i = 0; i < kWords; ++i)
      words[i] = __funnelshift_rc(words[i], words[i + 1], 8 * sizeof(T));
  }
  Pack<T, N> lanes;
  memcpy(&lanes, words, sizeof(lanes));
  return lanes;
}

// dropWordsIf: moves all words forward, where `drops`.
template <int Step, int N>
__device__ __forceinline__ void dropWordsIf(bool drops, uint32_t (&words)[N]) {
#pragma unroll
  for (int i = 0; i + Step < N; ++i) {
    const uint32_t near = words[i], far = words[i + Step];
    words[i] = drops ? far : near;
  }
}

// Unaligned: Count packs, each cut from the aligned vectors around it. All are started before any
// is finished, and only those near an end of the tensor take a branch.
template <class T, int N, int Count, class Index, class Unsigned>
struct Unaligned {
  static constexpr int kWords = sizeof(Pack<T, N>) / 4, kPerLoad = alignof(Pack<T, N>) / 4;
  static constexpr int kLanesPerLoad = 4 * kPerLoad / sizeof(T);
  const T* tensor;
  Index span;
  Index offsets[Count];
  bool isNearEnd;
  uint32_t words[Count][kWords + kPerLoad];
  Pack<T, N> packs[Count];
  // The vectors around a pack lie in the tensor if it starts at most this far past element N.
  __device__ __forceinline__ Index reach() const { return span - 3 * N; }
  __device__ __forceinline__ bool isInside(Index at) const {
    return reach() >= 0 && Unsigned(at - N) <= Unsigned(reach());
  }
  __device__ __forceinline__ Index phase() const {
    return uint64_t(tensor) / sizeof(T) % kLanesPerLoad;
  }
  // A hole loads a harmless place, which is cheaper than a branch.
  __device__ __forceinline__ void start(int which, Index offset, bool counts) {
    offsets[which] = offset;
    const bool loads = counts & isInside(offset);
    isNearEnd |= counts & !loads;
    if (reach() < 0) return;
    const Unsigned at = (loads ? offset : N) + phase();
    const auto* first = (const Pack<uint32_t, kPerLoad>*)(tensor - phase()) + at / kLanesPerLoad;
#pragma unroll
    for (int i = 0; i <= kWords; i += kPerLoad) {
      const auto vector = load<kPerLoad>(first[i / kPerLoad].words);
#pragma unroll
      for (int j = 0; j < kPerLoad; ++j) words[which][i + j] = vector.words[j];
    }
  }
  __device__ __forceinline__ void shift(int which) {
    const uint32_t bytes = (offsets[which] + phase()) * sizeof(T);
    uint32_t(&own)[kWords + kPerLoad] = words[which];
    if constexpr (kPerLoad > 2) dropWordsIf<2>(bytes & 8, own);
    if constexpr (kPerLoad > 1) dropWordsIf<1>(bytes & 4, own);
#pragma unroll
    for (int i = 0; i < kWords && sizeof(T) < 4; ++i)
      own[i] = __funnelshift_r(own[i], own[i + 1], 8 * bytes);
    memcpy(packs + which, own, sizeof(Pack<T, N>));
  }
  __device__ __forceinline__ void finish() {
#pragma unroll
    for (int which = 0; which < Count; ++which) shift(which);
    if (!isNearEnd) return;
#pragma unroll
    for (int which = 0; which < Count; ++which) {
      if (!isInside(offsets[which])) packs[which] = loadInside<N>(tensor, offsets[which], span);
    }
  }
};
