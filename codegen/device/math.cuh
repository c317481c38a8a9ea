// The functions that the rows of csrc/ir/element_op.cpp call. Masked lanes compute on garbage, so
// none may trap. The quick forms are within 3e-5 of the exact result, relatively, and keep
// infinities and NaN; they may flush a result below 2^-126 to zero.

// maximum: the larger value, or NaN if either is NaN
template <class T>
__device__ inline T maximum(T a, T b) {
  return a > b || a != a ? a : b;
}
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
__device__ inline float maximum(float a, float b) {
  float result;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  return result;
}
#endif

// minimum: the smaller value, or NaN if either is NaN
template <class T>
__device__ inline T minimum(T a, T b) {
  return a < b || a != a ? a : b;
}
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
__device__ inline float minimum(float a, float b) {
  float result;
  asm("min.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  return result;
}
#endif

// magnitude: the absolute value
template <class T>
__device__ inline T magnitude(T a) {
  return a < 0 ? T(0 - uint64_t(a)) : a;
}
__device__ inline float magnitude(float a) { return fabsf(a); }
__device__ inline double magnitude(double a) { return fabs(a); }

// complement: every bit inverted
template <class T>
__device__ inline T complement(T a) {
  return T(~a);
}
__device__ inline bool complement(bool a) { return !a; }

// shiftedLeft: zero for a count that is negative or too large
template <class T>
__device__ inline T shiftedLeft(T a, T count) {
  return uint64_t(count) < 8 * sizeof(T) ? T(uint64_t(a) << count) : T(0);
}

// shiftedRight: the sign for a count that is negative or too large
template <class T>
__device__ inline T shiftedRight(T a, T count) {
  return uint64_t(count) < 8 * sizeof(T) ? T(a >> count) : T(a < 0 ? -1 : 0);
}

// power: for integers, rounded toward zero
template <class T>
__device__ inline T power(T a, T exponent) {
  if (exponent < 0 && a != 1 && a != -1) return 0;
  uint64_t result = 1;
  for (uint64_t base = a, left = exponent; left != 0; left /= 2, base *= base) {
    if (left % 2 == 1) result *= base;
  }
  return T(result);
}
__device__ inline float power(float a, float exponent) { return powf(a, exponent); }
__device__ inline double power(double a, double exponent) { return pow(a, exponent); }

// divide: correctly rounded. A zero dividend would take the division's slow path, so a small number
// stands in for it, whose quotient is infinite or NaN only where that of zero is NaN.
template <class T>
__device__ inline T divide(T a, T b) {
  const T quotient = (a == 0 ? T(0x1p-52) : a) / b;
  return a == 0 ? a * quotient : quotient;
}

// divideByShared: for a divisor that many share, whose reciprocal the compiler then takes once. One
// exact residual makes a quotient above 2^-79 correctly rounded; a smaller one may be 2 ulp off.
__device__ inline float divideByShared(float a, float b) {
  // A power of two that brings a small divisor just below 1, and a huge one down.
  const uint32_t exponent = __float_as_uint(b) >> 23 & 255;
  const float scale = exponent < 126   ? __uint_as_float((253 - exponent) << 23)
                      : exponent < 253 ? 1.0f
                                       : 0.25f;
  const float dividend = a * scale, divisor = b * scale, inverse = 1.0f / divisor;
  const float quotient = dividend * inverse, rest = fmaf(-divisor, quotient, dividend);
  return (fabsf(rest) > 0.0f) & (fabsf(rest) <= 0x1.fffffep127f) ? fmaf(rest, inverse, quotient)
                                                                 : quotient;
}

// truncatedQuotient: of integers, rounded toward zero; unspecified for a zero divisor
template <class T>
__device__ inline T truncatedQuotient(T a, T b) {
  return b == 0 || b == -1 ? T(0 - uint64_t(a)) : T(a / b);
}

// truncatedRemainder: with the sign of the dividend
template <class T>
__device__ inline T truncatedRemainder(T a, T b) {
  return b == 0 || b == -1 ? T(0) : T(a % b);
}
__device__ inline float truncatedRemainder(float a, float b) { return fmodf(a, b); }
__device__ inline double truncatedRemainder(double a, double b) { return fmod(a, b); }

// flooredRemainder: with the sign of the divisor
template <class T>
__device__ inline T flooredRemainder(T a, T b) {
  const T rest = truncatedRemainder(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? T(rest + b) : rest;
}

// flooredQuotient: rounded down; floor(a / b) is one too high where the division rounds up
template <class T>
__device__ inline T flooredQuotient(T a, T b) {
  const T rest = truncatedRemainder(a, b);
  const T excess = rest != 0 && (rest < 0) != (b < 0) ? 1 : 0;
  if constexpr (T(0.5) == 0) {
    return truncatedQuotient(a, b) - excess;
  } else {
    if (b == 0) return a / b;
    const T whole = rint((a - rest) / b - excess);
    return whole == 0 ? T(copysign(T(0), a / b)) : whole;
  }
}

// normalCdf: the standard normal distribution function
template <class T>
__device__ inline T normalCdf(T a) {
  return T(0.5) + T(0.5) * T(erf(a * T(0.70710678118654752440)));
}

// normalReciprocal: one special-function instruction, which takes and gives no subnormals
__device__ inline float normalReciprocal(float a) {
#ifdef __CUDA_ARCH__
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(a));
  return a;
#else
  return 1.0f / a;
#endif
}

// overOnePlus: 1 / (1 + a) for a >= 0. A quarter of the divisor needs no branch for its range.
template <class T>
__device__ inline T overOnePlus(T a) {
  return 1 / (1 + a);
}
__device__ inline float overOnePlus(float a) {
  const float divisor = fmaf(a, 0.25f, 0.25f), inverse = normalReciprocal(divisor);
  // The residual of an infinite divisor is NaN, which fminf drops.
  return fmaf(inverse, fminf(fmaf(-divisor, inverse, 1.0f), 1.0f), inverse) * 0.25f;
}

// softplus: log(1 + exp(a)), in float from a minimax fit of log1p(e) / e up to e = 1
__device__ inline double softplus(double a) { return fmax(a, 0.0) + log1p(exp(-fabs(a))); }
__device__ inline float softplus(float a) {
  const float e = expf(-fabsf(a));
  float p = fmaf(fmaf(e, 5.36481664e-3f, -3.00657637e-2f), e, 7.92044923e-2f);
  p = fmaf(fmaf(fmaf(p, e, -0.137537986f), e, 0.191536531f), e, -0.248571634f);
  p = fmaf(fmaf(fmaf(p, e, 0.33321324f), e, -0.499996483f), e, 1.0f);
  return fmaf(p, e, fmaxf(a, 0.0f));
}

// quickExp2: one special-function instruction
__device__ inline float quickExp2(float a) {
#ifdef __CUDA_ARCH__
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(a));
  return a;
#else
  return a < -126.0f ? 0.0f : exp2f(a);
#endif
}

// quickExp: by way of base 2
__device__ inline float quickExp(float a) { return quickExp2(a * 1.44269504f); }

// quickExpm1: a short series near zero, where the subtraction would cancel
__device__ inline float quickExpm1(float a) {
  const float far = quickExp(a) - 1.0f;
  return fabsf(a) < 0.0078125f ? a * fmaf(a, 0.5f, 1.0f) : far;
}

// normalLog2: one special-function instruction, whose error near 1 is absolute; not for subnormals
__device__ inline float normalLog2(float a) {
#ifdef __CUDA_ARCH__
  asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(a));
  return a;
#else
  return log2f(fabsf(a) < 0x1p-126f ? 0.0f : a);
#endif
}

// rawLog2: likewise for any number
__device__ inline float rawLog2(float a) {
  const bool isTiny = fabsf(a) < 0x1p-126f;
  return normalLog2(a * (isTiny ? 0x1p24f : 1.0f)) - (isTiny ? 24.0f : 0.0f);
}

// quickLogNear: log(a), given log2(a) and a - 1; a series serves near 1
__device__ inline float quickLogNear(float binary, float excess) {
  const float series = excess * fmaf(excess, fmaf(excess, 0.333333333f, -0.5f), 1.0f);
  return fabsf(excess) < 0.03125f ? series : binary * 0.693147181f;
}

// quickLog: the natural logarithm
__device__ inline float quickLog(float a) { return quickLogNear(rawLog2(a), a - 1.0f); }

// quickLog1p: log(1 + a)
__device__ inline float quickLog1p(float a) { return quickLogNear(normalLog2(a + 1.0f), a); }

// quickLog2: to base 2
__device__ inline float quickLog2(float a) { return quickLog(a) * 1.44269504f; }

// quickLog10: to base 10
__device__ inline float quickLog10(float a) { return quickLog(a) * 0.434294482f; }

// outOfLinePower: for the rare case, so that its code is there once
__device__ __noinline__ float outOfLinePower(float a, float exponent) { return powf(a, exponent); }

// quickPower: by way of base 2, where the logarithm's error is not multiplied much
__device__ inline float quickPower(float a, float exponent) {
  const float scaled = rawLog2(fabsf(a)) * exponent;
  const bool isWhole = rintf(exponent) == exponent, isNegative = int(__float_as_uint(a)) < 0;
  if (!((fabsf(exponent) <= 32.0f) & (scaled == scaled) & (isWhole | !isNegative)))
    return outOfLinePower(a, exponent);
  const bool isOdd = isWhole & (rintf(exponent * 0.5f) != exponent * 0.5f);
  const float magnitude = quickExp2(scaled);
  return isOdd ? copysignf(magnitude, a) : magnitude;
}

// outOfLineSine: likewise
__device__ __noinline__ float outOfLineSine(float a, float turns) {
  return turns == 0.0f ? sinf(a) : cosf(a);
}

// isFarAngle: whether CUDA's circular functions take their long path, which they would inline
__device__ inline bool isFarAngle(float a) { return fabsf(a) >= 105615.0f; }

// sine: CUDA's, with the long path out of line
__device__ inline double sine(double a) { return sin(a); }
__device__ inline float sine(float a) { return isFarAngle(a) ? outOfLineSine(a, 0.0f) : sinf(a); }

// cosine: likewise
__device__ inline double cosine(double a) { return cos(a); }
__device__ inline float cosine(float a) { return isFarAngle(a) ? outOfLineSine(a, 0.5f) : cosf(a); }

// tangent: likewise
__device__ __noinline__ float outOfLineTangent(float a) { return tanf(a); }
__device__ inline double tangent(double a) { return tan(a); }
__device__ inline float tangent(float a) { return isFarAngle(a) ? outOfLineTangent(a) : tanf(a); }

// quickSine: of a + turns * pi, where turns is 0 or 1/2, from a minimax fit around the nearest zero
__device__ inline float quickSine(float a, float turns) {
  if (!(fabsf(a) <= 32768.0f)) return outOfLineSine(a, turns);
  // Adding 1.5 * 2^23 rounds to a whole number, whose parity is then the lowest bit.
  const float rounded = fmaf(a, 0.318309886f, turns) + 12582912.0f;
  const float zero = rounded - 12582912.0f - turns;
  float r = fmaf(zero, -3.1415925f, a);
  r = fmaf(zero, -1.0780605e-14f, fmaf(zero, -1.50995788e-7f, r));
  // The fit ends just above 1, so that the peaks are exactly 1.
  float series = fmaf(r * r, -1.852368e-4f, 8.31388403e-3f);
  series = fmaf(fmaf(series, r * r, -0.166658282f), r * r, 1.0f);
  const float sine = copysignf(fminf(fabsf(r) * series, 1.0f), r);
  return __uint_as_float(__float_as_uint(sine) ^ __float_as_uint(rounded) << 31);
}

// quickReciprocal: over the whole range
__device__ inline float quickReciprocal(float a) {
#ifdef __CUDA_ARCH__
  asm("rcp.approx.f32 %0, %0;" : "+f"(a));
  return a;
#else
  return 1.0f / a;
#endif
}

// quickDivide: a reciprocal and a product, scaled so that the reciprocal stays in range
__device__ inline float quickDivide(float a, float b) {
  const float scale = fabsf(b) < 0x1p-100f ? 0x1p24f : 0.25f;
  return a * scale * normalReciprocal(b * scale);
}

// quickSqrt: without the correction step
__device__ inline float quickSqrt(float a) {
#ifdef __CUDA_ARCH__
  asm("sqrt.approx.f32 %0, %0;" : "+f"(a));
  return a;
#else
  return sqrtf(a);
#endif
}

// quickLogistic2: 1 / (1 + 2^a), whose divisor is never small and so needs no scaling
__device__ inline float quickLogistic2(float a) { return normalReciprocal(1.0f + quickExp2(a)); }

// quickSigmoid: four instructions
__device__ inline float quickSigmoid(float a) { return quickLogistic2(a * -1.44269504f); }

// quickSoftplus: from a shorter fit
__device__ inline float quickSoftplus(float a) {
  const float e = quickExp(-fabsf(a));
  float p = fmaf(fmaf(e, -2.47344971e-2f, 0.103592537f), e, -0.212404132f);
  p = fmaf(fmaf(fmaf(p, e, 0.326226056f), e, -0.499539465f), e, 1.0f);
  return fmaf(p, e, fmaxf(a, 0.0f));
}

// quickTanh: tanh.approx has 11 good bits, too few for float16 and for 1 - tanh^2
__device__ inline float quickTanh(float a) {
  const float far = fmaf(quickLogistic2(a * 2.88539008f), -2.0f, 1.0f);
  return fabsf(a) < 0.0087890625f ? a : far;
}

// quickNormalTail: the probability beyond t >= 0, from a minimax fit of its logarithm up to t = 6
__device__ inline float quickNormalTail(float t) {
  float p = fmaf(t, -1.33330561e-6f, 5.17352296e-5f);
  p = fmaf(p, t, -8.54946846e-4f);
  p = fmaf(p, t, 8.22405491e-3f);
  p = fmaf(p, t, -5.34237305e-2f);
  p = fmaf(p, t, -4.58926910e-1f);
  p = fmaf(p, t, -1.15111814f);
  return quickExp2(fmaf(p, t, -1.0f));
}

// quickNormalCdf: from the nearer tail
__device__ inline float quickNormalCdf(float a) {
  const float tail = quickNormalTail(fabsf(a));
  return a < 0.0f ? tail : 1.0f - tail;
}

// quickErf: linear near zero, where the subtraction would cancel
__device__ inline float quickErf(float a) {
  const float far = fmaf(quickNormalTail(fabsf(a) * 1.41421356f), -2.0f, 1.0f);
  return fabsf(a) < 0.0078125f ? a * 1.12837917f : copysignf(far, a);
}
