#include "frontend/fx/integer_arithmetic.h"

#include <algorithm>
#include <map>
#include <utility>

#include "csrc/base/arithmetic.h"

namespace braze::frontend {
namespace {

/// False if Python must compute it.
using Formula = bool (*)(int64_t a, int64_t b, c10::IValue& result);

template <class Overflows>
bool checked(int64_t a, int64_t b, c10::IValue& result) {
  int64_t value = 0;
  if (Overflows()(a, b, &value)) return false;
  result = value;
  return true;
}

template <class Function>
bool exact(int64_t a, int64_t b, c10::IValue& result) {
  result = Function()(a, b);
  return true;
}

template <class Function>
bool byPositive(int64_t a, int64_t b, c10::IValue& result) {
  return b > 0 && exact<Function>(a, b, result);
}

using I = int64_t;
using Add = decltype([](I a, I b, I* sum) { return __builtin_add_overflow(a, b, sum); });
using Sub = decltype([](I a, I b, I* rest) { return __builtin_sub_overflow(a, b, rest); });
using Mul = decltype([](I a, I b, I* product) { return __builtin_mul_overflow(a, b, product); });
using FloorDiv = decltype([](I a, I b) { return floorDiv(a, b); });
using Mod = decltype([](I a, I b) { return a % b + (a % b < 0 ? b : 0); });
using Max = decltype([](I a, I b) { return std::max(a, b); });
using Min = decltype([](I a, I b) { return std::min(a, b); });

}  // namespace

BoxedCall integerArithmetic(std::string_view name, BoxedCall python) {
  static const std::map<std::string_view, Formula> kFormulas = {
      {"add", checked<Add>},
      {"sub", checked<Sub>},
      {"mul", checked<Mul>},
      {"floordiv", byPositive<FloorDiv>},
      {"mod", byPositive<Mod>},
      {"sym_max", exact<Max>},
      {"sym_min", exact<Min>},
      {"eq", exact<std::equal_to<>>},
      {"ne", exact<std::not_equal_to<>>},
      {"lt", exact<std::less<>>},
      {"le", exact<std::less_equal<>>},
      {"gt", exact<std::greater<>>},
      {"ge", exact<std::greater_equal<>>}};
  const auto found = kFormulas.find(name);
  if (found == kFormulas.end()) return python;
  return [formula = found->second, python = std::move(python)](Stack& stack) {
    c10::IValue& a = stack[stack.size() - 2];
    const c10::IValue& b = stack.back();
    if (!a.isInt() || !b.isInt() || !formula(a.toInt(), b.toInt(), a)) return python(stack);
    stack.pop_back();
  };
}

}  // namespace braze::frontend
