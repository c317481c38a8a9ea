#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "csrc/ir/data_type.h"

namespace braze {

/// How a reduction or scan joins two tuples of values into one. NaN wins in every extreme.
enum class Combiner : uint8_t {
  Sum,
  Product,
  Max,     ///< `any` on bool
  Min,     ///< `all` on bool
  ArgMax,  ///< (value, int64 index); of equal values the lower index wins
  ArgMin,
  Moments,  ///< of x: (mean, sum of squared deviations from it, count), by Welford's method
  SumExp,   ///< of x: (max, sum of exp(x - max)); so the sum is NaN if max is infinite
  /// Of (x, y, z): those two, the maximum of z, and the sum of exp(x - max) * (y - that maximum)
  /// times kWeightedSumScale.
  SumExpTimes,
};

/// Weights that do not yet add up to 1 could make a sum of huge values overflow.
inline constexpr double kWeightedSumScale = 0x1p-32;

inline constexpr std::array kCombiners = {
    Combiner::Sum,    Combiner::Product, Combiner::Max,    Combiner::Min,        Combiner::ArgMax,
    Combiner::ArgMin, Combiner::Moments, Combiner::SumExp, Combiner::SumExpTimes};

struct CombinerInfo {
  std::string_view name;
  std::string_view deviceType;  ///< its class template in codegen/device/combiners.cuh
  int operands;
  int results;
};

[[nodiscard]] const CombinerInfo& infoOf(Combiner combiner);

constexpr bool findsIndex(Combiner c) { return c == Combiner::ArgMax || c == Combiner::ArgMin; }
constexpr bool sumsExponentials(Combiner c) { return c >= Combiner::SumExp; }

/// The type of one result when the first operand has type `operand`.
[[nodiscard]] DataType resultType(Combiner combiner, int result, DataType operand);

/// The results of reducing no elements.
[[nodiscard]] std::vector<Number> identityOf(Combiner combiner, DataType operand);

}  // namespace braze
