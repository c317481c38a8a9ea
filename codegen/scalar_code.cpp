#include "codegen/scalar_code.h"

#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"

namespace braze {
namespace {

using Kind = Value::Kind;

template <class Float, class Bits>
std::string floatCode(Float value, std::string_view suffix, std::string_view fromBits) {
  if (!std::isfinite(value)) return fmt::format("{}({:#x})", fromBits, std::bit_cast<Bits>(value));
  std::string text = fmt::format("{}", value);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return fmt::format(fmt::runtime(std::signbit(value) ? "({}{})" : "{}{}"), text, suffix);
}

std::string castPattern(DataType from, DataType to) {
  if (to == DataType::Bool) return "{0} != 0";
  if (isNarrowFloat(to)) return fmt::format("roundTo<{}>({{0}})", storageTypeName(to));
  // As in PyTorch, a negative float wraps around.
  if (to == DataType::UInt8 && isFloating(from)) return "uint8_t(int64_t({0}))";
  return storageTypeName(to) + "({0})";
}

std::string applyPattern(const ValueGraph& graph, const Value& value) {
  if (value.op == ElementOp::Cast) return castPattern(graph[value.operands[0]].dtype, value.dtype);
  const ElementOpInfo& info = infoOf(value.op);
  const bool cheap = value.approximate && value.dtype == DataType::Float32;
  if (value.sharesDivisor && !cheap) return "divideByShared({0}, {1})";
  std::string pattern(cheap ? info.approximateCode : info.deviceCode);
  for (size_t at = 0; (at = pattern.find("{T}")) != std::string::npos;) {
    pattern.replace(at, 3, registerTypeName(value.dtype));
  }
  return pattern;
}

}  // namespace

std::string literalCode(const Number& number, DataType dtype) {
  if (const bool* truth = std::get_if<bool>(&number)) return *truth ? "true" : "false";
  if (const int64_t* integer = std::get_if<int64_t>(&number)) {
    if (*integer == std::numeric_limits<int64_t>::min()) return "int64_t(1ull << 63)";
    return fmt::format("{}({})", storageTypeName(dtype), *integer);
  }
  const double real = std::get<double>(number);
  if (dtype == DataType::Float64)
    return floatCode<double, uint64_t>(real, "", "__longlong_as_double");
  return floatCode<float, uint32_t>(static_cast<float>(real), "f", "__uint_as_float");
}

std::string checkName(ValueId check) { return fmt::format("index_{}", check); }

Code scalarCode(const ValueGraph& graph, const Value& value, std::vector<Code> operands) {
  switch (value.kind) {
    case Kind::Position: return {"{0}", {value.index}};
    case Kind::Random:
      return {fmt::format("uniform(philox(key, {}, {{0}}), {{1}})", value.which),
              {floorDiv(value.index, 4), mod(value.index, 4)}};
    case Kind::Apply: return {applyPattern(graph, value), std::move(operands)};
    case Kind::Select: return {"{0} ? {1} : {2}", {value.predicate, operands[0], operands[1]}};
    case Kind::Check:
      return {"checkIndex<index_t>({0}, {1}, {2})", {operands[0], value.index, value.predicate}};
    default: fail<InternalError>("the value is not computed from its operands");
  }
}

}  // namespace braze
