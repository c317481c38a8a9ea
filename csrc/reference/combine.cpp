#include "csrc/reference/combine.h"

#include <array>
#include <cmath>

#include "csrc/base/check.h"
#include "csrc/ir/number.h"

namespace braze::reference {
namespace {

template <class T>
T operandAs(std::span<const Number> operands, size_t i) {
  return i < operands.size() ? numberAs<T>(operands[i]) : T{};
}

Number fold(Combiner combiner, std::span<const Number> values, DataType dtype) {
  Number result = identityOf(combiner, dtype)[0];
  for (const Number& value : values) result = join(combiner, result, value, dtype);
  return result;
}

template <class Function>
double sumOf(std::span<const Number> values, Function function) {
  double total = 0;
  for (const Number& value : values) total += function(std::get<double>(value));
  return total;
}

std::vector<Number> firstExtreme(Combiner combiner, std::span<const Number> values,
                                 std::span<const Number> indices, DataType dtype) {
  const Number best =
      fold(combiner == Combiner::ArgMax ? Combiner::Max : Combiner::Min, values, dtype);
  Number index = identityOf(combiner, dtype)[1];
  for (size_t i = 0; i < values.size(); ++i) {
    const bool matches =
        std::isnan(numberAs<double>(values[i])) || convert(best, dtype) == values[i];
    if (matches) index = std::min(index, indices[i]);
  }
  return {best, index};
}

}  // namespace

Number compute(ElementOp op, std::span<const Number> operands, DataType dtype) {
  const ElementOpInfo& info = infoOf(op);
  if (std::holds_alternative<double>(operands.back())) {
    check(info.real.call != nullptr, "{} is not defined for floating values", info.name);
    return info.real.call({operandAs<double>(operands, 0), operandAs<double>(operands, 1),
                           operandAs<double>(operands, 2)});
  }
  check(info.integer.call != nullptr, "{} is not defined for integers", info.name);
  return info.integer.call({operandAs<int64_t>(operands, 0), operandAs<int64_t>(operands, 1),
                            operandAs<int64_t>(operands, 2), dtype});
}

Number join(Combiner combiner, const Number& a, const Number& b, DataType dtype) {
  constexpr std::array kOps = {ElementOp::Add, ElementOp::Mul, ElementOp::Maximum,
                               ElementOp::Minimum};
  return compute(kOps.at(static_cast<size_t>(combiner)), std::array{a, b}, dtype);
}

std::vector<Number> combine(Combiner combiner, const std::vector<std::span<const Number>>& rows,
                            DataType dtype) {
  const std::span<const Number> values = rows[0];
  if (values.empty()) return identityOf(combiner, dtype);
  switch (combiner) {
    case Combiner::ArgMax:
    case Combiner::ArgMin: return firstExtreme(combiner, values, rows[1], dtype);
    case Combiner::Moments: {
      const auto n = static_cast<double>(values.size());
      const double first = std::get<double>(values[0]);
      const double origin = std::isfinite(first) ? first : 0;
      const double mean = origin + sumOf(values, [&](double x) { return x - origin; }) / n;
      return {mean, sumOf(values, [&](double x) { return (x - mean) * (x - mean); }), n};
    }
    case Combiner::SumExp: {
      const double highest = std::get<double>(fold(Combiner::Max, values, dtype));
      return {highest, sumOf(values, [&](double x) { return std::exp(x - highest); })};
    }
    case Combiner::SumExpTimes: {
      const std::vector<Number> weights = combine(Combiner::SumExp, rows, dtype);
      const double origin = std::get<double>(fold(Combiner::Max, rows[2], dtype));
      double total = 0;
      for (size_t i = 0; i < values.size(); ++i) {
        total += std::exp(std::get<double>(values[i]) - std::get<double>(weights[0])) *
                 (std::get<double>(rows[1][i]) - origin);
      }
      return {weights[0], weights[1], origin, total * kWeightedSumScale};
    }
    default: return {fold(combiner, values, dtype)};
  }
}

}  // namespace braze::reference
