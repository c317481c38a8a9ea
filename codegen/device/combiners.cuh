// The states of reductions. Each has an identity, joins another state into itself, and says whether
// the order of the two changes the bits of the result.

// highestValue: infinity, or the largest integer.
template <class T>
__device__ __forceinline__ T highestValue() {
  if constexpr (T(0.5) != T(0)) {
    return T(__uint_as_float(0x7f800000u));
  } else {
    return T(-1) > T(0) ? T(-1) : T((1ull << (8 * sizeof(T) - 1)) - 1);
  }
}

// lowestValue: minus infinity, or the smallest integer.
template <class T>
__device__ __forceinline__ T lowestValue() {
  if constexpr (T(-1) > T(0)) {
    return T(0);
  } else {
    return -highestValue<T>() - T(1);
  }
}

// Sum: adds.
template <class T>
struct Sum {
  T first;
  static constexpr bool kOrdered = false;
  static __device__ __forceinline__ Sum identity() { return {T(0)}; }
  __device__ __forceinline__ void join(Sum other) { first += other.first; }
  template <class Term>
  __device__ __forceinline__ void join(Term product) {
    first = fma(product.a, product.b, first);
  }
};

// Factors: a term of a Sum, which is multiplied as it is added.
template <class T>
struct Factors {
  T a, b;
};
template <class T, int N>
__device__ __forceinline__ Sum<T> joinLanes(Factors<T> (&lanes)[N]) {
  Sum<T> sum = {lanes[0].a * lanes[0].b};
#pragma unroll
  for (int i = 1; i < N; ++i) sum.join(lanes[i]);
  return sum;
}

// Product: multiplies.
template <class T>
struct Product {
  T first;
  static constexpr bool kOrdered = false;
  static __device__ __forceinline__ Product identity() { return {T(1)}; }
  __device__ __forceinline__ void join(Product other) { first *= other.first; }
};

// Max: the largest, or NaN.
template <class T>
struct Max {
  T first;
  static constexpr bool kOrdered = sizeof(T) == 8;
  static __device__ __forceinline__ Max identity() { return {lowestValue<T>()}; }
  __device__ __forceinline__ void join(Max other) { first = maximum(first, other.first); }
};

// Min: the smallest, or NaN.
template <class T>
struct Min {
  T first;
  static constexpr bool kOrdered = sizeof(T) == 8;
  static __device__ __forceinline__ Min identity() { return {highestValue<T>()}; }
  __device__ __forceinline__ void join(Min other) { first = minimum(first, other.first); }
};

// ArgExtreme: an extreme and its index. NaN wins, and of equals the lower index.
template <class T, bool Largest>
struct ArgExtreme {
  T first;
  int64_t second;
  static constexpr bool kOrdered = false;
  static __device__ __forceinline__ ArgExtreme identity() {
    return {Largest ? lowestValue<T>() : highestValue<T>(), highestValue<int64_t>()};
  }
  __device__ __forceinline__ void join(ArgExtreme other) {
    const bool nan = first != first, otherNan = other.first != other.first;
    const bool beats = !(Largest ? other.first <= first : other.first >= first) & !nan;
    const bool ties = (other.first == first) | (otherNan & nan);
    if (beats | (ties & (other.second < second))) *this = other;
  }
};

// ArgMax: see ArgExtreme.
template <class T>
using ArgMax = ArgExtreme<T, true>;

// ArgMin: see ArgExtreme.
template <class T>
using ArgMin = ArgExtreme<T, false>;

// shareOf: part / whole of two counts, and 0 for no elements.
__device__ __forceinline__ double shareOf(double part, double whole) {
  return whole == 0 ? 0 : part / whole;
}
__device__ __forceinline__ float shareOf(float part, float whole) {
  return part == whole ? 1.0f : part * normalReciprocal(whole);
}

// Moments: mean, sum of squared deviations and count, joined by Chan's formula. It is aligned so
// that one access moves it.
template <class T>
struct alignas(16) Moments {
  T first, second, third;
  static constexpr bool kOrdered = true;
  static __device__ __forceinline__ Moments identity() { return {0, 0, 0}; }
  __device__ __forceinline__ void join(Moments other) {
    const T delta = other.first - first, shift = delta * shareOf(other.third, third + other.third);
    first += shift;
    second += other.second + shift * third * delta;
    third += other.third;
  }
};
// Plain sums are far cheaper than a join at every step. Equal means stay exact, since they are
// measured from the largest.
template <class T, int Lanes = T::kLanes, class Real, int N>
__device__ __forceinline__ void warpReduce(Moments<Real> (&states)[N]) {
#pragma unroll
  for (int i = 0; i < N && Lanes > 1; ++i) {
    auto& [mean, squares, count] = states[i];
    const Real all = acrossLanes<T, Lanes>(Sum<Real>{count});
    const Real top = acrossLanes<T, Lanes>(Max<Real>{count > 0 ? mean : lowestValue<Real>()});
    const Real below = count > 0 ? (mean - top) * shareOf(count, all) : 0;
    const Real pooled = acrossLanes<T, Lanes>(Sum<Real>{below}) + (all > 0 ? top : 0);
    squares =
        acrossLanes<T, Lanes>(Sum<Real>{fma(count * (mean - pooled), mean - pooled, squares)});
    mean = pooled;
    count = all;
  }
}

// decay: exp(x) for x <= 0, to within the rounding of the sum that it scales.
__device__ __forceinline__ double decay(double x) { return exp(x); }
__device__ __forceinline__ float decay(float x) {
#ifdef __CUDA_ARCH__
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504f));
  return x;
#else
  return expf(x);
#endif
}

// SumExp: the maximum, and the sum of exp(x - maximum).
template <class T>
struct SumExp {
  T first, second;
  static constexpr bool kOrdered = true;
  static __device__ __forceinline__ SumExp identity() { return {lowestValue<T>(), 0}; }
  __device__ __forceinline__ void join(SumExp other) {
    const bool rises = other.first > first;
    const T scale =
        first == other.first ? T(1) : decay(rises ? first - other.first : other.first - first);
    second = (rises ? second : other.second) * scale + (rises ? other.second : second);
    first = maximum(first, other.first);
  }
};
// The maximum first, so that each lane scales its sum only once.
template <class T, int Lanes = T::kLanes, class Real, int N>
__device__ __forceinline__ void warpReduce(SumExp<Real> (&states)[N]) {
#pragma unroll
  for (int i = 0; i < N && Lanes > 1; ++i) {
    auto& [max, sum] = states[i];
    const Real highest = acrossLanes<T, Lanes>(Max<Real>{max});
    sum = acrossLanes<T, Lanes>(Sum<Real>{max == highest ? sum : sum * decay(max - highest)});
    max = highest;
  }
}

// SumExpTimes: a SumExp, an origin, and the sum of exp(x - maximum) * (y - origin) / 2^32.
template <class T>
struct SumExpTimes {
  T first, second, third, fourth;
  static constexpr bool kOrdered = true;
  static __device__ __forceinline__ SumExpTimes identity() {
    return {lowestValue<T>(), 0, lowestValue<T>(), 0};
  }
  __device__ __forceinline__ void join(SumExpTimes other) {
    const T max = maximum(first, other.first), origin = maximum(third, other.third);
    const SumExpTimes mine = movedTo(max, origin), theirs = other.movedTo(max, origin);
    *this = {max, mine.second + theirs.second, origin, mine.fourth + theirs.fourth};
  }
  // While the origin is -inf, the terms are measured from 0.
  __device__ __forceinline__ SumExpTimes movedTo(T max, T origin) const {
    const T scale = first == max ? T(1) : decay(first - max);
    const T step =
        (third == lowestValue<T>() ? 0 : third) - (origin == lowestValue<T>() ? 0 : origin);
    return {max, second * scale, origin, fma(second * scale * T(0x1p-32), step, fourth * scale)};
  }
};
// The maxima first, so that each lane moves its sums only once.
template <class T, int Lanes = T::kLanes, class Real, int N>
__device__ __forceinline__ void warpReduce(SumExpTimes<Real> (&states)[N]) {
#pragma unroll
  for (int i = 0; i < N && Lanes > 1; ++i) {
    SumExpTimes<Real>& state = states[i];
    state = state.movedTo(acrossLanes<T, Lanes>(Max<Real>{state.first}),
                          acrossLanes<T, Lanes>(Max<Real>{state.third}));
    state.second = acrossLanes<T, Lanes>(Sum<Real>{state.second});
    state.fourth = acrossLanes<T, Lanes>(Sum<Real>{state.fourth});
  }
}
