// The tuner's judge. It shares no code with the kernels that it judges.

typedef unsigned long long Word;

// The float of `width` bits, `fraction` of them after the point, in the low bits of `word`.
__device__ inline double decode(Word word, int width, int fraction) {
  const int exponentBits = width - 1 - fraction, top = (1 << exponentBits) - 1;
  const int exponent = (int)(word >> fraction) & top;
  const Word one = 1ull << fraction, digits = word & (one - 1);
  // Only float8_e4m3 has no infinity, and numbers with the top exponent.
  const bool special = exponent == top && (exponentBits != 4 || digits == one - 1);
  const double size = special ? __longlong_as_double(0x7ff0000000000000ll | (long long)digits)
                              : ldexp((double)(exponent > 0 ? digits + one : digits * 2),
                                      exponent - top / 2 - fraction);
  return word >> (width - 1) & 1 ? -size : size;
}

// Sets `*differs` unless the words are equal or, where `fraction` is not 0, hold floats that differ
// by at most `tolerance` times the sum of `typical` and the expected one's size.
extern "C" __global__ void compare(const Word* expected, const Word* actual, long long words,
                                   long long width, long long fraction, double tolerance,
                                   double typical, int* differs) {
  const long long step = (long long)gridDim.x * blockDim.x;
  for (long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; i < words; i += step) {
    const Word left = expected[i], right = actual[i];
    if (left == right) continue;
    bool close = fraction != 0;
    for (int at = 0; close && at < 64; at += (int)width) {
      const double a = decode(left >> at, (int)width, (int)fraction);
      const double b = decode(right >> at, (int)width, (int)fraction);
      const bool finite = a - a == 0;
      close = a == b || (a != a && b != b) ||
              (finite && fabs(a - b) <= tolerance * (fabs(a) + typical));
    }
    if (!close) *differs = 1;
  }
}
