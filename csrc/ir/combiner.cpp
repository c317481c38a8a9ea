#include "csrc/ir/combiner.h"

#include <limits>

namespace braze {
namespace {

constexpr std::array<CombinerInfo, kCombiners.size()> kRows = {
    {{"sum", "Sum", 1, 1},
     {"product", "Product", 1, 1},
     {"max", "Max", 1, 1},
     {"min", "Min", 1, 1},
     {"argmax", "ArgMax", 2, 2},
     {"argmin", "ArgMin", 2, 2},
     {"moments", "Moments", 1, 3},
     {"sum_exp", "SumExp", 1, 2},
     {"sum_exp_times", "SumExpTimes", 3, 4}}};

Number small(int value, DataType dtype) {
  if (dtype == DataType::Bool) return value != 0;
  return isFloating(dtype) ? Number(static_cast<double>(value)) : Number(int64_t{value});
}

Number highest(DataType dtype) {
  if (isFloating(dtype)) return std::numeric_limits<double>::infinity();
  if (dtype == DataType::Bool) return true;
  if (dtype == DataType::UInt8) return int64_t{255};
  return std::numeric_limits<int64_t>::max() >> (64 - 8 * sizeOf(dtype));
}

Number lowest(DataType dtype) {
  if (isFloating(dtype)) return -std::numeric_limits<double>::infinity();
  if (dtype == DataType::Bool || dtype == DataType::UInt8) return small(0, dtype);
  return -std::get<int64_t>(highest(dtype)) - 1;
}

}  // namespace

const CombinerInfo& infoOf(Combiner combiner) { return kRows[static_cast<int>(combiner)]; }

DataType resultType(Combiner combiner, int result, DataType operand) {
  const bool isIndex = result == 1 && findsIndex(combiner);
  return isIndex ? DataType::Int64 : computeType(operand);
}

std::vector<Number> identityOf(Combiner combiner, DataType operand) {
  const Number zero = small(0, operand);
  switch (combiner) {
    case Combiner::Sum: return {zero};
    case Combiner::Product: return {small(1, operand)};
    case Combiner::Max: return {lowest(operand)};
    case Combiner::Min: return {highest(operand)};
    case Combiner::ArgMax: return {lowest(operand), highest(DataType::Int64)};
    case Combiner::ArgMin: return {highest(operand), highest(DataType::Int64)};
    case Combiner::Moments: return {zero, zero, zero};
    case Combiner::SumExp: return {lowest(operand), zero};
    case Combiner::SumExpTimes: return {lowest(operand), zero, lowest(operand), zero};
  }
  return {};
}

}  // namespace braze
