// Arithmetic, comparisons, logic and the mathematical functions.
#include <cmath>
#include <numbers>
#include <utility>

#include "csrc/base/containers.h"
#include "frontend/aten/table.h"
#include "frontend/aten/views.h"

namespace braze::aten {
namespace {

using enum ElementOp;

DataType commonTypeOf(const Argument& a, const Argument& b) {
  return commonType(std::array{a.operand(), b.operand()});
}

void requireNumeric(DataType dtype) {
  require(dtype != DataType::Bool, "the operator is not defined for bool");
}

/// `a` + `alpha` * `b`, or the difference.
TensorView scaledSum(Call& call, ElementOp op, const Argument& a, const Argument& b) {
  const DataType dtype = commonTypeOf(a, b);
  if (op == Sub) {
    requireNumeric(a.operand().dtype());
    requireNumeric(b.operand().dtype());
  }
  const Operand alpha = call["alpha"].fitting(computeType(dtype));
  require(alpha.dtype() == DataType::Bool ? dtype == DataType::Bool
                                          : isFloating(dtype) || !isFloating(alpha.dtype()),
          "alpha does not suit the tensors' dtype");
  if (call["alpha"].isLiteral(1)) return apply(op, {a.operand(), b.operand()});
  Fusion& fusion = call.fusion();
  const TensorView scaled = b.operand().widened(fusion, dtype) * alpha.widened(fusion, dtype);
  return roundTo(apply(op, {a.operand().widened(fusion, dtype), scaled}), dtype);
}

/// On the CPU, eager refuses to divide an integer by zero.
void requireIntegerDivision(Call& call) {
  const DataType dtype = commonTypeOf(call[0], call[1]);
  requireNumeric(dtype);
  require(isFloating(dtype) || !call[1].isLiteral(0), "an integer is divided by zero");
}

/// The floating quotient, or its whole part.
TensorView quotient(Call& call, bool truncates) {
  const auto finished = [&](TensorView x) { return truncates ? apply(Trunc, {x}) : x; };
  const Operand divisor = call[1].operand();
  if (!call.onCuda() || !divisor.isScalar()) return finished(call[0].operand() / divisor);
  // As eager does on CUDA.
  const DataType dtype = floatingType(commonTypeOf(call[0], call[1]));
  const TensorView inverse = reciprocal(divisor.as(call.fusion(), DataType::Float64));
  const TensorView dividend = call[0].operand().widened(call.fusion(), dtype);
  return roundTo(finished(dividend * cast(inverse, dividend.dtype())), dtype);
}

TensorView divide(Call& call, const std::string& mode) {
  if (mode.empty()) return quotient(call, false);
  require(mode == "floor" || mode == "trunc", "the rounding mode is unknown");
  requireIntegerDivision(call);
  if (mode == "floor") return floorDivide(call[0].operand(), call[1].operand());
  if (isFloating(commonTypeOf(call[0], call[1]))) return quotient(call, true);
  return truncDivide(call[0].operand(), call[1].operand());
}

Results power(Call& call) {
  const DataType dtype = commonTypeOf(call[0], call[1]);
  if (!call[1].isTensor()) {
    require(isFloating(dtype) || call[1].within(0, HUGE_VAL), "an integer has a negative power");
  } else {
    requireNumeric(dtype);
  }
  const TensorView result = pow(call[0].fitting(dtype), call[1].fitting(dtype));
  return call[0].isTensor() ? call.pointwise(result) : fresh(result);
}

/// Applies `function` to both operands in their common compute type.
template <class Function>
TensorView composed(Call& call, Function function) {
  const DataType dtype = floatingType(commonTypeOf(call[0], call[1]));
  const auto wide = [&](int i) { return widen(call[i].operand().as(call.fusion(), dtype)); };
  return roundTo(function(wide(0), wide(1)), dtype);
}

/// Applies `function` in the compute type, which for integers is float32.
template <class Function>
PointwiseRule floatingFunction(Function function) {
  return [function](Call& call) {
    const DataType dtype = floatingType(call[0].value().dtype());
    return roundTo(function(cast(call[0].value(), computeType(dtype)), call), dtype);
  };
}

TensorView logAddExp(Call& call, double logOfBase) {
  require(isFloating(commonTypeOf(call[0], call[1])), "the operator needs floating tensors");
  return composed(call, [&](TensorView a, TensorView b) {
    const TensorView distance = where(eq(a, b), 0.0, abs(a - b));
    return maximum(a, b) + log1p(exp(distance * -logOfBase)) * (1 / logOfBase);
  });
}

/// `x` + value * `op`(tensor1, tensor2)
TensorView addComposed(Call& call, ElementOp op) {
  const std::array<Operand, 3> operands = {call[0].value(), call[1].value(), call[2].value()};
  const DataType dtype = commonType(operands);
  requireNumeric(dtype);
  require(op == Mul || isFloating(commonTypeOf(call[1], call[2])), "it divides integers");
  const auto wide = [&](int i) { return operands[i].widened(call.fusion(), dtype); };
  TensorView term = apply(op, {wide(1), wide(2)});
  if (!call["value"].isLiteral(1)) term = term * call["value"].like(term);
  return roundTo(wide(0) + term, dtype);
}

Results differences(Call& call) {
  require(call["n"].integer() == 1, "it is a difference of higher order");
  std::vector<Tensor> pieces;
  for (const std::string_view name : {"prepend", "self", "append"}) {
    if (call[name].given()) pieces.push_back(call[name].tensor());
  }
  const int rank = call[0].tensor().rank();
  require(allOf(pieces, [&](const Tensor& x) { return x.rank() == rank && !isFloat8(x.dtype()); }),
          "the tensors differ in rank");
  const int axis = wrapAxis(call["dim"].integer(), rank);
  const Tensor x = pieces.size() == 1 ? pieces[0] : concatenated(pieces, axis);
  const Tensor later = slicedView(x, axis, 1, x.sizes()[axis]);
  const TensorView earlier = slicedView(x, axis, 0, -1).value();
  return freshPointwise(apply(x.dtype() == DataType::Bool ? Xor : Sub, {later.value(), earlier}),
                        {later});
}

void addSums(Table& table) {
  table.pointwise("add.Tensor,Scalar", [](Call& c) { return scaledSum(c, Add, c[0], c[1]); });
  table.pointwise("sub.Tensor,Scalar subtract.Tensor,Scalar",
                  [](Call& c) { return scaledSum(c, Sub, c[0], c[1]); });
  table.add("rsub.Tensor,Scalar", [](Call& c) {
    const TensorView difference = scaledSum(c, Sub, c[1], c[0]);
    const bool hasTwoLayouts = c[1].isTensor() && !c[1].operand().isScalar();
    return hasTwoLayouts ? freshPointwise(difference, {c[1].tensor(), c[0].tensor()})
                         : c.pointwise(difference);
  });
  table.add("diff", differences);
  table.pointwise("addcmul", [](Call& c) { return addComposed(c, Mul); });
  table.pointwise("addcdiv", [](Call& c) { return addComposed(c, Div); });
  table.pointwise("lerp.Scalar,Tensor", [](Call& c) {
    const TensorView start = c[0].floating();
    const Operand weight = c[2].operand();
    const bool promotes = weight.isScalar() || weight.tensor().rank() == 0;
    require(c[1].value().dtype() == start.dtype() &&
                (promotes ? commonType(std::array{Operand(start), weight}) : weight.dtype()) ==
                    start.dtype(),
            "the tensors differ in dtype");
    return lerp(start, c[1].value(), weight);
  });
}

void addQuotients(Table& table) {
  table.pointwise(
      "div.Tensor,Scalar,Tensor_mode,Scalar_mode true_divide.Tensor,Scalar "
      "divide.Tensor,Scalar,Tensor_mode,Scalar_mode",
      [](Call& c) { return divide(c, c["rounding_mode"].text()); });
  table.pointwise("floor_divide.,Scalar floor_divide_.Tensor",
                  [](Call& c) { return divide(c, "floor"); });
  for (const auto& [names, op] : {std::pair{"remainder.Tensor,Scalar,Scalar_Tensor", Remainder},
                                  {"fmod.Tensor,Scalar", Fmod}}) {
    table.pointwise(names, [op = op](Call& c) {
      requireIntegerDivision(c);
      return apply(op, {c[0].operand(), c[1].operand()});
    });
  }
}

void addBinaryFunctions(Table& table) {
  for (const auto& [names, op] :
       {std::pair{"mul.Tensor,Scalar multiply.Tensor,Scalar", Mul},
        {"atan2 arctan2", Atan2},
        {"copysign.Tensor,Scalar", CopySign},
        {"maximum max.other", Maximum},
        {"minimum min.other", Minimum},
        {"eq.Tensor,Scalar", Equal},
        {"ne.Tensor,Scalar not_equal.Tensor,Scalar", NotEqual},
        {"lt.Tensor,Scalar less.Tensor,Scalar", Less},
        {"le.Tensor,Scalar less_equal.Tensor,Scalar", LessEqual},
        {"bitwise_and.Tensor,Scalar,Scalar_Tensor __and__.Tensor,Scalar", And},
        {"bitwise_or.Tensor,Scalar,Scalar_Tensor __or__.Tensor,Scalar", Or},
        {"bitwise_xor.Tensor,Scalar,Scalar_Tensor __xor__.Tensor,Scalar", Xor}}) {
    table.pointwise(names, [op = op](Call& c) {
      return apply(op, {c[0].operand(), c[1].operand()});
    });
  }
  table.pointwise("gt.Tensor,Scalar greater.Tensor,Scalar",
                  [](Call& c) { return c[0].operand() > c[1].operand(); });
  table.pointwise("ge.Tensor,Scalar greater_equal.Tensor,Scalar",
                  [](Call& c) { return c[0].operand() >= c[1].operand(); });
  for (const auto& [names, op] :
       {std::pair{"bitwise_left_shift.Tensor,Tensor_Scalar,Scalar_Tensor __lshift__.Tensor,Scalar",
                  ShiftLeft},
        {"bitwise_right_shift.Tensor,Tensor_Scalar,Scalar_Tensor __rshift__.Tensor,Scalar",
         ShiftRight}}) {
    table.pointwise(names, [op = op](Call& c) {
      requireNumeric(commonTypeOf(c[0], c[1]));
      return apply(op, {c[0].operand(), c[1].operand()});
    });
  }
  for (const auto& [names, op] :
       {std::pair{"logical_and", And}, {"logical_or", Or}, {"logical_xor", Xor}}) {
    table.pointwise(names, [op = op](Call& c) {
      const DataType common = commonTypeOf(c[0], c[1]);
      const auto truth = [&](int i) {
        return cast(c[i].operand().as(c.fusion(), common), DataType::Bool);
      };
      return apply(op, {truth(0), truth(1)});
    });
  }
  table.add("pow.Tensor_Tensor,Tensor_Scalar,Scalar pow_.Tensor", power);
  table.add("float_power.Tensor_Tensor,Tensor_Scalar,Scalar", [](Call& c) {
    require(!c.inPlace() || c[0].value().dtype() == DataType::Float64, "the result is float64");
    const auto wide = [&](int i) {
      return c[i].isTensor() ? Operand(cast(c[i].value(), DataType::Float64)) : c[i].operand();
    };
    const TensorView result = pow(wide(0), wide(1));
    return c[0].isTensor() ? c.pointwise(result) : fresh(result);
  });
  table.add("outer", [](Call& c) {
    return fresh(alongAxis(c[0].value(), 0, 2) * alongAxis(c[1].value(), 1, 2));
  });
  table.pointwise("hypot", [](Call& c) {
    require(isFloating(commonTypeOf(c[0], c[1])), "the operator needs floating tensors");
    return hypot(c[0].operand(), c[1].operand());
  });
  table.pointwise("logaddexp", [](Call& c) { return logAddExp(c, 1); });
  table.pointwise("logaddexp2", [](Call& c) { return logAddExp(c, std::numbers::ln2); });
  table.pointwise("xlogy.Tensor,Scalar_Self,Scalar_Other",
                  [](Call& c) { return composed(c, xLogY); });
}

void addUnaryFunctions(Table& table) {
  for (const auto& [names, op] : {std::pair{"neg negative", Neg},
                                  {"sign sgn", Sign},
                                  {"signbit", SignBit},
                                  {"bitwise_not", Not},
                                  {"reciprocal", Reciprocal},
                                  {"sqrt", Sqrt},
                                  {"rsqrt", Rsqrt},
                                  {"exp", Exp},
                                  {"exp2 special_exp2", Exp2},
                                  {"expm1 special_expm1", Expm1},
                                  {"log", Log},
                                  {"log2", Log2},
                                  {"log10", Log10},
                                  {"log1p special_log1p", Log1p},
                                  {"sin", Sin},
                                  {"cos", Cos},
                                  {"tan", Tan},
                                  {"asin arcsin", Asin},
                                  {"acos arccos", Acos},
                                  {"atan arctan", Atan},
                                  {"sinh", Sinh},
                                  {"cosh", Cosh},
                                  {"tanh", Tanh},
                                  {"asinh arcsinh", Asinh},
                                  {"acosh arccosh", Acosh},
                                  {"atanh arctanh", Atanh},
                                  {"sigmoid special_expit", Sigmoid},
                                  {"erf special_erf", Erf},
                                  {"erfc special_erfc", Erfc},
                                  {"special_ndtr", NormalCdf}}) {
    table.pointwise(names, [op = op](Call& c) { return apply(op, {c[0].value()}); });
  }
  table.pointwise("abs absolute", [](Call& c) {
    if (!c.onCuda()) requireNumeric(c[0].value().dtype());
    return abs(c[0].value());
  });
  table.pointwise("square", [](Call& c) { return pow(c[0].value(), 2); });
  table.pointwise("logical_not", [](Call& c) { return ~cast(c[0].value(), DataType::Bool); });
  table.pointwise("sinc special_sinc", floatingFunction([](TensorView x, Call& /*call*/) {
                    const TensorView angle = where(eq(x, 0.0), 1.0, x) * std::numbers::pi;
                    return where(eq(x, 0.0), 1.0, sin(angle) / angle);
                  }));
  table.pointwise("deg2rad", floatingFunction([](TensorView x, Call& /*call*/) {
                    return x * (std::numbers::pi / 180);
                  }));
  table.pointwise("rad2deg", floatingFunction([](TensorView x, Call& /*call*/) {
                    return x * (180 / std::numbers::pi);
                  }));
  table.pointwise("logit special_logit", floatingFunction([](TensorView x, Call& c) {
                    if (c["eps"].given()) {
                      require(c["eps"].within(0, 0.5), "the bounds cross");
                      x = clamp(x, c["eps"].like(x), 1.0 - c["eps"].like(x));
                    }
                    return log(x / (1.0 - x));
                  }));
}

TensorView roundedToDecimals(Call& call) {
  const int64_t decimals = call["decimals"].integer();
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  // On CUDA, eager rounds the scale and the scaled value to the tensor's dtype.
  const TensorView x = call.onCuda() ? call[0].floating() : call[0].wide();
  const TensorView factor = Operand(scale).as(call.fusion(), x.dtype());
  return roundTo(
      decimals < 0 ? apply(Nearest, {x / factor}) * factor : apply(Nearest, {x * factor}) / factor,
      call[0].value().dtype());
}

void addRoundings(Table& table) {
  for (const auto& [names, op] :
       {std::pair{"floor", Floor}, {"ceil", Ceil}, {"trunc fix", Trunc}, {"round", Nearest}}) {
    table.pointwise(names, [op = op](Call& c) {
      const TensorView x = c[0].value();
      requireNumeric(x.dtype());
      return isFloating(x.dtype()) ? apply(op, {x}) : x;
    });
  }
  table.pointwise("round.decimals", roundedToDecimals);
  table.pointwise("frac", [](Call& c) { return c[0].floating() - apply(Trunc, {c[0].value()}); });
}

}  // namespace

void addArithmetic(Table& table) {
  addSums(table);
  addQuotients(table);
  addBinaryFunctions(table);
  addUnaryFunctions(table);
  addRoundings(table);
}

}  // namespace braze::aten
