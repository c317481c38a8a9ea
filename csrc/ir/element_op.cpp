#include "csrc/ir/element_op.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "csrc/base/arithmetic.h"
#include "csrc/ir/chain_rule.h"
#include "csrc/ops/elementwise.h"

namespace braze {
namespace {

using enum ElementOp;
using enum Promotion;
using R = const Reals&;
using I = const Integers&;
using D = const ChainRule&;

constexpr double kLn2 = std::numbers::ln2;
constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;
constexpr double kNormalPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

/// Unsigned arithmetic wraps around, as eager's signed arithmetic does.
uint64_t bits(int64_t value) { return static_cast<uint64_t>(value); }
bool shiftsAllOut(I x) { return x.b < 0 || x.b >= int64_t{8} * sizeOf(x.dtype); }
/// Eager's quotient by zero is unspecified; that by -1 could overflow.
bool isOddDivisor(I x) { return x.b == 0 || x.b == -1; }

int64_t integerPower(I x) {
  if (x.b < 0 && x.a != 1 && x.a != -1) return 0;
  uint64_t result = 1;
  for (uint64_t base = bits(x.a), left = bits(x.b); left != 0; left /= 2, base *= base) {
    if (left % 2 == 1) result *= base;
  }
  return static_cast<int64_t>(result);
}

double realRemainder(R x) {
  const double rest = std::fmod(x.a, x.b);
  return rest != 0 && (rest < 0) != (x.b < 0) ? rest + x.b : rest;
}

double realFloorDiv(R x) {
  if (x.b == 0) return x.a / x.b;
  const double rest = std::fmod(x.a, x.b);
  const double whole = std::round((x.a - rest) / x.b) - (rest != 0 && (rest < 0) != (x.b < 0));
  return whole == 0 ? std::copysign(0.0, x.a / x.b) : whole;
}

constexpr auto kFirst = [](const auto& x) { return x.a; };
constexpr auto kLarger = [](const auto& x) { return x.a > x.b || std::isnan(x.a) ? x.a : x.b; };
constexpr auto kSmaller = [](const auto& x) { return x.a < x.b || std::isnan(x.a) ? x.a : x.b; };
constexpr auto kSign = [](const auto& x) { return (x.a > 0) - (x.a < 0); };
constexpr auto kRelu = [](const auto& x) { return x.a <= 0 ? 0 : x.a; };
constexpr auto kLess = [](const auto& x) { return x.a < x.b; };
constexpr auto kLessEqual = [](const auto& x) { return x.a <= x.b; };
constexpr auto kEqual = [](const auto& x) { return x.a == x.b; };
constexpr auto kNotEqual = [](const auto& x) { return x.a != x.b; };
constexpr auto kSelect = [](const auto& x) { return x.a != 0 ? x.b : x.c; };
constexpr auto kIfPositive = [](const auto& x) { return x.a <= 0 ? x.c : x.b; };
constexpr auto kIfAboveZero = [](const auto& x) { return x.a > 0 ? x.b : x.c; };

constexpr auto kPass = [](D d) { return d.g; };
constexpr auto kNegate = [](D d) { return -d.g; };
constexpr auto kTimesA = [](D d) { return d.g * d.a; };
constexpr auto kTimesB = [](D d) { return d.g * d.b; };

TensorView sharedUnless(TensorView loses, D d) {
  return where(loses, 0.0, where(eq(d.a, d.b), d.g * 0.5, d.g));
}

// Each row: op, name, arity, discontinuous operands, cost, promotion, device code, cheaper code;
// then the reference for reals and for integers; then the gradients.
// clang-format off
constexpr auto kRows = std::to_array<ElementOpInfo>({
  {Cast, "cast", 1, 0, 1, Given, "{0}", "", kFirst, kFirst, {kPass}},
  {Round, "round", 1, 0, 1, Given, "{0}", "", kFirst, kFirst, {kPass}},
  {Detach, "detach", 1, 0, 0, Common, "{0}", "", kFirst, kFirst},
  {Copy, "copy", 1, 0, 0, Common, "{0}", "", kFirst, kFirst, {kPass}},
  {Pin, "pin", 1, 0, 0, Common, "{0}", "", kFirst, kFirst, {kPass}},
  {Add, "add", 2, 0, 1, Arithmetic, "{0} + {1}", "",
   [](R x) { return x.a + x.b; }, [](I x) { return bits(x.a) + bits(x.b); },
   {kPass, kPass}},
  {Sub, "sub", 2, 0, 1, Arithmetic, "{0} - {1}", "",
   [](R x) { return x.a - x.b; }, [](I x) { return bits(x.a) - bits(x.b); },
   {kPass, kNegate}},
  {Mul, "mul", 2, 0, 1, Arithmetic, "{0} * {1}", "",
   [](R x) { return x.a * x.b; }, [](I x) { return bits(x.a) * bits(x.b); },
   {kTimesB, kTimesA}},
  {Div, "div", 2, 0, 9, Arithmetic, "divide<{T}>({0}, {1})", "quickDivide({0}, {1})",
   [](R x) { return x.a / x.b; }, {},
   {[](D d) { return d.g / d.b; }, [](D d) { return -(d.g * (d.a / d.b) / d.b); }}},
  {Fma, "fma", 3, 0, 1, Arithmetic, "fma({0}, {1}, {2})", "",
   [](R x) { return std::fma(x.a, x.b, x.c); }, {},
   {kTimesB, kTimesA, kPass}},
  {Fms, "fms", 3, 0, 1, Arithmetic, "fma({0}, {1}, -({2}))", "",
   [](R x) { return std::fma(x.a, x.b, -x.c); }, {},
   {kTimesB, kTimesA, kNegate}},
  {Fnma, "fnma", 3, 0, 1, Arithmetic, "fma(-({0}), {1}, {2})", "",
   [](R x) { return std::fma(-x.a, x.b, x.c); }, {},
   {[](D d) { return -(d.g * d.b); }, [](D d) { return -(d.g * d.a); }, kPass}},
  {Neg, "neg", 1, 0, 1, Common, "-({0})", "",
   [](R x) { return -x.a; }, [](I x) { return -bits(x.a); },
   {kNegate}},
  {Abs, "abs", 1, 0, 1, Common, "magnitude({0})", "",
   [](R x) { return std::abs(x.a); }, [](I x) { return x.a < 0 ? -bits(x.a) : bits(x.a); },
   {[](D d) { return d.g * sign(d.a); }}},
  {Sign, "sign", 1, 1, 3, Common, "{T}({0} > 0) - {T}({0} < 0)", "", kSign, kSign},
  {CopySign, "copysign", 2, 2, 1, Common, "copysign({0}, {1})", "",
   [](R x) { return std::copysign(x.a, x.b); }, {},
   {[](D d) { return d.g * where(eq(d.a, 0.0), 0.0, d.y / d.a); }}},
  {Reciprocal, "reciprocal", 1, 0, 7, Common, "{T}(1) / {0}", "quickReciprocal({0})",
   [](R x) { return 1 / x.a; }, {},
   {[](D d) { return -(d.g * (d.y * d.y)); }}},
  {Sqrt, "sqrt", 1, 0, 8, Common, "sqrt({0})", "quickSqrt({0})",
   [](R x) { return std::sqrt(x.a); }, {},
   {[](D d) { return d.g / (2.0 * d.y); }}},
  {Rsqrt, "rsqrt", 1, 0, 4, Common, "rsqrt({0})", "",
   [](R x) { return 1 / std::sqrt(x.a); }, {},
   {[](D d) { return d.g * (-0.5 * d.y * d.y * d.y); }}},
  {Pow, "pow", 2, 0, 60, Common, "power({0}, {1})", "quickPower({0}, {1})",
   [](R x) { return std::pow(x.a, x.b); }, [](I x) { return integerPower(x); },
   {[](D d) { return where(eq(d.b, 0.0), 0.0, d.g * (d.b * pow(d.a, d.b - 1.0))); },
    [](D d) { return d.g * where(eq(d.a, 0.0) & (d.b >= 0.0), 0.0, d.y * log(d.a)); }}},
  {Hypot, "hypot", 2, 0, 20, Common, "hypot({0}, {1})", "",
   [](R x) { return std::hypot(x.a, x.b); }, {},
   {[](D d) { return d.g * (d.a / d.y); }, [](D d) { return d.g * (d.b / d.y); }}},
  {Exp, "exp", 1, 0, 8, Common, "exp({0})", "quickExp({0})",
   [](R x) { return std::exp(x.a); }, {},
   {[](D d) { return d.g * d.y; }}},
  {Exp2, "exp2", 1, 0, 4, Common, "exp2({0})", "quickExp2({0})",
   [](R x) { return std::exp2(x.a); }, {},
   {[](D d) { return d.g * d.y * kLn2; }}},
  {Expm1, "expm1", 1, 0, 20, Common, "expm1({0})", "quickExpm1({0})",
   [](R x) { return std::expm1(x.a); }, {},
   {[](D d) { return d.g * (d.y + 1.0); }}},
  {Log, "log", 1, 0, 22, Common, "log({0})", "quickLog({0})",
   [](R x) { return std::log(x.a); }, {},
   {[](D d) { return d.g / d.a; }}},
  {Log2, "log2", 1, 0, 24, Common, "log2({0})", "quickLog2({0})",
   [](R x) { return std::log2(x.a); }, {},
   {[](D d) { return d.g / (d.a * kLn2); }}},
  {Log10, "log10", 1, 0, 24, Common, "log10({0})", "quickLog10({0})",
   [](R x) { return std::log10(x.a); }, {},
   {[](D d) { return d.g / (d.a * std::numbers::ln10); }}},
  {Log1p, "log1p", 1, 0, 24, Common, "log1p({0})", "quickLog1p({0})",
   [](R x) { return std::log1p(x.a); }, {},
   {[](D d) { return d.g / (d.a + 1.0); }}},
  {Sin, "sin", 1, 0, 25, Common, "sine({0})", "quickSine({0}, 0.0f)",
   [](R x) { return std::sin(x.a); }, {},
   {[](D d) { return d.g * cos(d.a); }}},
  {Cos, "cos", 1, 0, 25, Common, "cosine({0})", "quickSine({0}, 0.5f)",
   [](R x) { return std::cos(x.a); }, {},
   {[](D d) { return -(d.g * sin(d.a)); }}},
  {Tan, "tan", 1, 0, 30, Common, "tangent({0})", "",
   [](R x) { return std::tan(x.a); }, {},
   {[](D d) { return d.g * (d.y * d.y + 1.0); }}},
  {Asin, "asin", 1, 0, 25, Common, "asin({0})", "",
   [](R x) { return std::asin(x.a); }, {},
   {[](D d) { return d.g * rsqrt(1.0 - d.a * d.a); }}},
  {Acos, "acos", 1, 0, 25, Common, "acos({0})", "",
   [](R x) { return std::acos(x.a); }, {},
   {[](D d) { return -(d.g * rsqrt(1.0 - d.a * d.a)); }}},
  {Atan, "atan", 1, 0, 20, Common, "atan({0})", "",
   [](R x) { return std::atan(x.a); }, {},
   {[](D d) { return d.g / (d.a * d.a + 1.0); }}},
  {Atan2, "atan2", 2, 2, 40, Common, "atan2({0}, {1})", "",
   [](R x) { return std::atan2(x.a, x.b); }, {},
   {[](D d) { return where(eq(hypot(d.a, d.b), 0.0), 0.0, d.g * d.b / (d.a * d.a + d.b * d.b)); },
    [](D d) { return where(eq(hypot(d.a, d.b), 0.0), 0.0, -d.g * d.a / (d.a * d.a + d.b * d.b)); }}},
  {Sinh, "sinh", 1, 0, 25, Common, "sinh({0})", "",
   [](R x) { return std::sinh(x.a); }, {},
   {[](D d) { return d.g * cosh(d.a); }}},
  {Cosh, "cosh", 1, 0, 15, Common, "cosh({0})", "",
   [](R x) { return std::cosh(x.a); }, {},
   {[](D d) { return d.g * sinh(d.a); }}},
  {Tanh, "tanh", 1, 0, 16, Common, "tanh({0})", "quickTanh({0})",
   [](R x) { return std::tanh(x.a); }, {},
   {[](D d) { return d.g * (1.0 - d.y * d.y); }}},
  {Asinh, "asinh", 1, 0, 40, Common, "asinh({0})", "",
   [](R x) { return std::asinh(x.a); }, {},
   {[](D d) { return d.g * rsqrt(d.a * d.a + 1.0); }}},
  {Acosh, "acosh", 1, 0, 40, Common, "acosh({0})", "",
   [](R x) { return std::acosh(x.a); }, {},
   {[](D d) { return d.g * rsqrt(d.a * d.a - 1.0); }}},
  {Atanh, "atanh", 1, 0, 35, Common, "atanh({0})", "",
   [](R x) { return std::atanh(x.a); }, {},
   {[](D d) { return d.g / (1.0 - d.a * d.a); }}},
  {Sigmoid, "sigmoid", 1, 0, 14, Common, "overOnePlus(exp(-({0})))", "quickSigmoid({0})",
   [](R x) { return 1 / (1 + std::exp(-x.a)); }, {},
   {[](D d) { return d.g * (d.y - d.y * d.y); }}},
  {Logistic2, "logistic2", 1, 0, 10, Common, "overOnePlus(exp2({0}))", "quickLogistic2({0})",
   [](R x) { return 1 / (1 + std::exp2(x.a)); }, {},
   {[](D d) { return d.g * (d.y - d.y * d.y) * -kLn2; }}},
  {Softplus, "softplus", 1, 0, 20, Common, "softplus({0})", "quickSoftplus({0})",
   [](R x) { return std::max(x.a, 0.0) + std::log1p(std::exp(-std::abs(x.a))); }, {},
   {[](D d) { return d.g * sigmoid(d.a); }}},
  {Erf, "erf", 1, 0, 22, Common, "erf({0})", "quickErf({0})",
   [](R x) { return std::erf(x.a); }, {},
   {[](D d) { return d.g * (kErfSlope * exp(-d.a * d.a)); }}},
  {Erfc, "erfc", 1, 0, 40, Common, "erfc({0})", "",
   [](R x) { return std::erfc(x.a); }, {},
   {[](D d) { return d.g * (-kErfSlope * exp(-d.a * d.a)); }}},
  {NormalCdf, "normal_cdf", 1, 0, 24, Common, "normalCdf({0})", "quickNormalCdf({0})",
   [](R x) { return std::erfc(-x.a / std::numbers::sqrt2) / 2; }, {},
   {[](D d) { return d.g * (kNormalPeak * exp2(d.a * d.a * (-0.5 / kLn2))); }}},
  {Floor, "floor", 1, 1, 1, Common, "floor({0})", "", [](R x) { return std::floor(x.a); }},
  {Ceil, "ceil", 1, 1, 1, Common, "ceil({0})", "", [](R x) { return std::ceil(x.a); }},
  {Trunc, "trunc", 1, 1, 1, Common, "trunc({0})", "", [](R x) { return std::trunc(x.a); }},
  {Nearest, "nearest", 1, 1, 1, Common, "rint({0})", "", [](R x) { return std::rint(x.a); }},
  {FloorDiv, "floor_div", 2, 2, 60, Arithmetic, "flooredQuotient({0}, {1})", "",
   [](R x) { return realFloorDiv(x); },
   [](I x) { return isOddDivisor(x) ? -bits(x.a) : bits(floorDiv(x.a, x.b)); }},
  {TruncDiv, "trunc_div", 2, 2, 20, Arithmetic, "truncatedQuotient({0}, {1})", "",
   {}, [](I x) { return isOddDivisor(x) ? -bits(x.a) : bits(x.a / x.b); }},
  {Remainder, "remainder", 2, 2, 40, Common, "flooredRemainder({0}, {1})", "",
   [](R x) { return realRemainder(x); },
   [](I x) { return isOddDivisor(x) ? 0 : bits(x.a) - bits(floorDiv(x.a, x.b)) * bits(x.b); },
   {kPass, [](D d) { return -(d.g * floorDivide(d.a, d.b)); }}},
  {Fmod, "fmod", 2, 2, 40, Common, "truncatedRemainder({0}, {1})", "",
   [](R x) { return std::fmod(x.a, x.b); }, [](I x) { return isOddDivisor(x) ? 0 : x.a % x.b; },
   {kPass, [](D d) { return -(d.g * truncDivide(d.a, d.b)); }}},
  {Maximum, "maximum", 2, 0, 1, Common, "maximum({0}, {1})", "", kLarger, kLarger,
   {[](D d) { return sharedUnless(d.a < d.b, d); }, [](D d) { return sharedUnless(d.a > d.b, d); }}},
  {Minimum, "minimum", 2, 0, 1, Common, "minimum({0}, {1})", "", kSmaller, kSmaller,
   {[](D d) { return sharedUnless(d.a > d.b, d); }, [](D d) { return sharedUnless(d.a < d.b, d); }}},
  {AtLeast, "at_least", 2, 0, 1, Common, "maximum({0}, {1})", "", kLarger, kLarger,
   {[](D d) { return where(d.a >= d.b, d.g, 0.0); }, [](D d) { return where(d.a < d.b, d.g, 0.0); }}},
  {AtMost, "at_most", 2, 0, 1, Common, "minimum({0}, {1})", "", kSmaller, kSmaller,
   {[](D d) { return where(d.a <= d.b, d.g, 0.0); }, [](D d) { return where(d.a > d.b, d.g, 0.0); }}},
  {RaiseTo, "raise_to", 2, 0, 1, Common, "maximum({0}, {1})", "", kLarger, kLarger,
   {[](D d) { return where(d.a <= d.b, 0.0, d.g); }}},
  {LowerTo, "lower_to", 2, 0, 1, Common, "minimum({0}, {1})", "", kSmaller, kSmaller,
   {[](D d) { return where(d.a >= d.b, 0.0, d.g); }}},
  {Relu, "relu", 1, 0, 1, Common, "maximum({0}, {T}(0))", "", kRelu, kRelu,
   {[](D d) { return ifPositive(d.y, d.g, 0.0); }}},
  {Less, "less", 2, 2, 1, ToBool, "{0} < {1}", "", kLess, kLess},
  {LessEqual, "less_equal", 2, 2, 1, ToBool, "{0} <= {1}", "", kLessEqual, kLessEqual},
  {Equal, "equal", 2, 2, 1, ToBool, "{0} == {1}", "", kEqual, kEqual},
  {NotEqual, "not_equal", 2, 2, 1, ToBool, "{0} != {1}", "", kNotEqual, kNotEqual},
  {SignBit, "sign_bit", 1, 1, 2, ToBool, "copysign(1.0f, float({0})) < 0", "",
   [](R x) { return std::signbit(x.a); }, [](I x) { return x.a < 0; }},
  {Where, "where", 3, 1, 1, Given, "{0} ? {1} : {2}", "", kSelect, kSelect,
   {{{}, [](D d) { return where(d.a, d.g, 0.0); }, [](D d) { return where(d.a, 0.0, d.g); }}}},
  {IfPositive, "if_positive", 3, 0, 2, Common, "{0} <= 0 ? {2} : {1}", "", kIfPositive, kIfPositive,
   {{{}, [](D d) { return ifPositive(d.a, d.g, 0.0); }, [](D d) { return ifPositive(d.a, 0.0, d.g); }}}},
  {IfAboveZero, "if_above_zero", 3, 0, 2, Common, "{0} > 0 ? {1} : {2}", "", kIfAboveZero, kIfAboveZero,
   {{{}, [](D d) { return ifAboveZero(d.a, d.g, 0.0); }, [](D d) { return ifAboveZero(d.a, 0.0, d.g); }}}},
  {And, "and", 2, 0, 1, Common, "{0} & {1}", "", {}, [](I x) { return x.a & x.b; }},
  {Or, "or", 2, 0, 1, Common, "{0} | {1}", "", {}, [](I x) { return x.a | x.b; }},
  {Xor, "xor", 2, 0, 1, Common, "{0} ^ {1}", "", {}, [](I x) { return x.a ^ x.b; }},
  {Not, "not", 1, 0, 1, Common, "complement({0})", "",
   {}, [](I x) { return x.dtype == DataType::Bool ? 1 - x.a : ~x.a; }},
  {ShiftLeft, "shift_left", 2, 0, 3, Common, "shiftedLeft({0}, {1})", "",
   {}, [](I x) { return shiftsAllOut(x) ? 0 : bits(x.a) << x.b; }},
  {ShiftRight, "shift_right", 2, 0, 3, Common, "shiftedRight({0}, {1})", "",
   {}, [](I x) { return x.a >> (shiftsAllOut(x) ? 63 : x.b); }},
});
// clang-format on

static_assert(std::ranges::is_sorted(kRows, {}, &ElementOpInfo::op) &&
                  kRows.size() == static_cast<size_t>(kRows.back().op) + 1,
              "there is one row for each ElementOp, in order");

}  // namespace

const ElementOpInfo& infoOf(ElementOp op) { return kRows[static_cast<size_t>(op)]; }
std::span<const ElementOpInfo> elementOps() { return kRows; }

}  // namespace braze
