// The types that kernels compute in, and those that they only store.

// int8_t: kernels include no headers.
typedef signed char int8_t;

// uint8_t: likewise.
typedef unsigned char uint8_t;

// int16_t: likewise.
typedef short int16_t;

// uint16_t: likewise.
typedef unsigned short uint16_t;

// int32_t: likewise.
typedef int int32_t;

// uint32_t: likewise.
typedef unsigned uint32_t;

// int64_t: likewise.
typedef long long int64_t;

// uint64_t: likewise.
typedef unsigned long long uint64_t;

// SmallFloat: converts in software, to the nearest even. Without infinities, an overflow is NaN.
template <int Exponent, int Mantissa, bool HasInfinity>
struct SmallFloat {
  static constexpr int kSignBit = Exponent + Mantissa, kDropped = 23 - Mantissa;
  static constexpr uint32_t kNan = (1u << kSignBit) - 1;
  static constexpr uint32_t kOverflow = HasInfinity ? kNan >> Mantissa << Mantissa : kNan;
  static constexpr uint32_t kRebias = 128 - (1u << (Exponent - 1));
  static __device__ float decode(uint32_t word, int lane) {
    const uint32_t bits = word >> lane * (kSignBit + 1), size = bits & kNan;
    const float finite = __uint_as_float(size << kDropped) * __uint_as_float((127 + kRebias) << 23);
    const uint32_t special = HasInfinity && size == kOverflow ? 0x7f800000u : 0x7fc00000u;
    return __uint_as_float(bits >> kSignBit << 31 |
                           (size >= kOverflow ? special : __float_as_uint(finite)));
  }
  static __device__ uint32_t encode(float x) {
    const uint32_t size = __float_as_uint(x) & 0x7fffffffu,
                   sign = __float_as_uint(x) >> 31 << kSignBit;
    if (size > 0x7f800000u) return sign | kNan;
    // Adding a power of two makes the float adder round a subnormal at the right digit.
    const uint32_t anchor = (kRebias + kDropped + 1) << 23;
    if (size < (kRebias + 1) << 23) {
      return sign | (__float_as_uint(__uint_as_float(size) + __uint_as_float(anchor)) - anchor);
    }
    const uint32_t half = (1u << (kDropped - 1)) - 1 + (size >> kDropped & 1);
    const uint32_t rounded = (size - (kRebias << 23) + half) >> kDropped;
    return sign | (rounded < kOverflow ? rounded : kOverflow);
  }
  static __device__ uint32_t encode(float low, float high) {
    return encode(low) | encode(high) << (kSignBit + 1);
  }
};

// Codec: how a type narrower than a register goes in and out of the lanes of one, two at a time.
template <class T>
struct Codec {
  static __device__ __forceinline__ T decode(uint32_t word, int lane) {
    return T(word >> lane * 8 * sizeof(T) & ((1u << 8 * sizeof(T)) - 1));
  }
  static __device__ __forceinline__ uint32_t encode(T low, T high) {
    const uint32_t mask = (1u << 8 * sizeof(T)) - 1;
    return (low & mask) | (high & mask) << 8 * sizeof(T);
  }
};

// float16: IEEE half precision.
struct float16 {
  uint16_t bits;
};
#ifdef __CUDA_ARCH__
template <>
struct Codec<float16> {
  static __device__ __forceinline__ float decode(uint32_t word, int lane) {
    float x;
    if (lane == 0) {
      asm("{.reg .f16 l, h; mov.b32 {l, h}, %1; cvt.f32.f16 %0, l;}" : "=f"(x) : "r"(word));
    } else {
      asm("{.reg .f16 l, h; mov.b32 {l, h}, %1; cvt.f32.f16 %0, h;}" : "=f"(x) : "r"(word));
    }
    return x;
  }
  static __device__ __forceinline__ uint32_t encode(float low, float high) {
    uint32_t word;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(low), "f"(high));
#else
    asm("{.reg .f16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h};}"
        : "=r"(word)
        : "f"(low), "f"(high));
#endif
    return word;
  }
};
#else
template <>
struct Codec<float16> : SmallFloat<5, 10, true> {};
#endif

// bfloat16: the upper half of a float.
struct bfloat16 {
  uint16_t bits;
};
template <>
struct Codec<bfloat16> {
  static __device__ __forceinline__ float decode(uint32_t word, int lane) {
    return __uint_as_float(lane == 0 ? word << 16 : word & 0xffff0000u);
  }
  static __device__ __forceinline__ uint32_t encode(float low, float high) {
#if __CUDA_ARCH__ >= 800
    uint32_t word;
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(low), "f"(high));
    return word;
#else
    return SmallFloat<8, 7, true>::encode(low, high);
#endif
  }
};

// float8_e4m3: PyTorch's float8_e4m3fn.
struct float8_e4m3 {
  uint8_t bits;
};
#if __CUDA_ARCH__ >= 890
template <>
struct Codec<float8_e4m3> {
  static __device__ __forceinline__ float decode(uint32_t word, int lane) {
    uint32_t halves;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(uint16_t(word >> lane / 2 * 16)));
    return Codec<float16>::decode(halves, lane % 2);
  }
  // The instruction saturates, so what would round past 448 is made NaN first.
  static __device__ __forceinline__ uint32_t encode(float low, float high) {
    const float nan = __uint_as_float(0x7fffffffu);
    uint16_t pair;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;"
        : "=h"(pair)
        : "f"(fabsf(low) > 464.0f ? nan : low), "f"(fabsf(high) > 464.0f ? nan : high));
    return pair;
  }
};
#else
template <>
struct Codec<float8_e4m3> : SmallFloat<4, 3, false> {};
#endif

// float8_e5m2: the upper half of a float16.
struct float8_e5m2 {
  uint8_t bits;
};
#if __CUDA_ARCH__ >= 890
template <>
struct Codec<float8_e5m2> {
  static __device__ __forceinline__ float decode(uint32_t word, int lane) {
    return Codec<float16>::decode((word >> lane * 8 & 0xffu) << 8, 0);
  }
  // The instruction saturates, and infinity is the code after the largest number.
  static __device__ __forceinline__ uint32_t encode(float low, float high) {
    uint16_t pair;
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %2, %1;" : "=h"(pair) : "f"(low), "f"(high));
    return pair + (fabsf(low) >= 61440.0f ? 1u : 0u) + (fabsf(high) >= 61440.0f ? 0x100u : 0u);
  }
};
#else
template <>
struct Codec<float8_e5m2> : SmallFloat<5, 2, true> {};
#endif

// roundTo: the nearest value of a narrow float type.
template <class T>
__device__ __forceinline__ float roundTo(float x) {
  return Codec<T>::decode(Codec<T>::encode(0.0f, x), 1);
}
