// What CUDA gives a kernel without being asked, for a host compiler. It follows interface.h.

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __grid_constant__
#define memcpy __builtin_memcpy

#define BRAZE_EXPORT extern "C" __attribute__((visibility("default")))

namespace emulator {

static Interface* host;
BRAZE_EXPORT void connectEmulator(Interface* interface) { host = interface; }

inline char* sharedMemory() { return host->shared; }
inline void checkAccess(const void* address, int bytes, bool write) {
  host->checkAccess(address, bytes, write);
}
inline void clusterArrive() { host->clusterArrive(); }
inline void clusterWait() { host->clusterWait(); }
inline void* mapShared(void* address, int rank) { return host->mapShared(address, rank); }
inline void gridSync() { host->gridSync(); }
inline void failAssertion(const char* message) { host->failAssertion(message); }
inline unsigned lane() { return host->thread.x % 32; }

/// Becomes whatever the kernel takes in its place.
template <int Bytes>
struct Argument {
  const void* address;

  template <class T>
  operator T() const {
    static_assert(sizeof(T) == Bytes, "the launch gives this parameter another size");
    T value;
    __builtin_memcpy(&value, address, Bytes);
    return value;
  }
};

}  // namespace emulator

#define threadIdx (::emulator::host->thread)
#define blockIdx (::emulator::host->block)
#define blockDim (::emulator::host->threads)
#define gridDim (::emulator::host->blocks)

inline void __syncthreads() { emulator::host->blockSync(); }
inline void __syncwarp(unsigned = ~0u) { emulator::host->shuffle(0, 0); }
inline unsigned __shfl_sync(unsigned, unsigned value, int lane) {
  return emulator::host->shuffle(value, lane & 31);
}
inline unsigned __shfl_xor_sync(unsigned, unsigned value, int mask) {
  return emulator::host->shuffle(value, (emulator::lane() ^ mask) & 31);
}
inline unsigned __shfl_up_sync(unsigned, unsigned value, unsigned delta) {
  const unsigned lane = emulator::lane();
  return emulator::host->shuffle(value, lane >= delta ? lane - delta : lane);
}

#define BRAZE_BIT_CAST(To, name, From) \
  inline To name(From x) { return __builtin_bit_cast(To, x); }
BRAZE_BIT_CAST(unsigned, __float_as_uint, float)
BRAZE_BIT_CAST(float, __uint_as_float, unsigned)
BRAZE_BIT_CAST(int, __float_as_int, float)
BRAZE_BIT_CAST(float, __int_as_float, int)
BRAZE_BIT_CAST(long long, __double_as_longlong, double)
BRAZE_BIT_CAST(double, __longlong_as_double, long long)

inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned bits) {
  return ((unsigned long long)high << 32 | low) >> (bits < 32 ? bits : 32);
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned bits) {
  return __funnelshift_rc(low, high, bits % 32);
}
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}

// As in CUDA, each function has a name for float, and one for both float and double.
#define BRAZE_LIBM(name, floats, doubles) \
  extern "C" float name##f floats;        \
  extern "C" double name doubles;         \
  float name floats __asm__(#name "f");
#define BRAZE_LIBM1(name) BRAZE_LIBM(name, (float), (double))
#define BRAZE_LIBM2(name) BRAZE_LIBM(name, (float, float), (double, double))

// clang-format off
BRAZE_LIBM1(acos) BRAZE_LIBM1(acosh) BRAZE_LIBM1(asin) BRAZE_LIBM1(asinh) BRAZE_LIBM1(atan)
BRAZE_LIBM1(atanh) BRAZE_LIBM1(cbrt) BRAZE_LIBM1(ceil) BRAZE_LIBM1(cos) BRAZE_LIBM1(cosh)
BRAZE_LIBM1(erf) BRAZE_LIBM1(erfc) BRAZE_LIBM1(exp) BRAZE_LIBM1(exp10) BRAZE_LIBM1(exp2)
BRAZE_LIBM1(expm1) BRAZE_LIBM1(fabs) BRAZE_LIBM1(floor) BRAZE_LIBM1(lgamma) BRAZE_LIBM1(log)
BRAZE_LIBM1(log10) BRAZE_LIBM1(log1p) BRAZE_LIBM1(log2) BRAZE_LIBM1(logb) BRAZE_LIBM1(nearbyint)
BRAZE_LIBM1(rint) BRAZE_LIBM1(round) BRAZE_LIBM1(sin) BRAZE_LIBM1(sinh) BRAZE_LIBM1(sqrt)
BRAZE_LIBM1(tan) BRAZE_LIBM1(tanh) BRAZE_LIBM1(tgamma) BRAZE_LIBM1(trunc)
BRAZE_LIBM2(atan2) BRAZE_LIBM2(copysign) BRAZE_LIBM2(fdim) BRAZE_LIBM2(fmax) BRAZE_LIBM2(fmin)
BRAZE_LIBM2(fmod) BRAZE_LIBM2(hypot) BRAZE_LIBM2(nextafter) BRAZE_LIBM2(pow) BRAZE_LIBM2(remainder)
BRAZE_LIBM(fma, (float, float, float), (double, double, double))
BRAZE_LIBM(ldexp, (float, int), (double, int))

inline float rsqrtf(float x) { return (float)(1 / sqrt((double)x)); }
inline float rsqrt(float x) { return rsqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
// clang-format on
