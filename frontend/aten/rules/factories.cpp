// Operators that make constants, ranges and random numbers.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "csrc/ir/primitives.h"
#include "frontend/aten/table.h"
#include "frontend/aten/views.h"

namespace braze::aten {
namespace {

using Filler = TensorView (*)(Call& call, const Shape& shape, DataType dtype);

/// For `zeros`, `new_zeros`, `zeros_like` and their kin, which differ in what they take from
/// "self".
Rule factory(Filler filler) {
  return [filler](Call& call) {
    const Argument model = call["self"];
    call.requireOwnDevice(model.given());
    DataType dtype = DataType::Float32;
    for (const std::string_view name : {"fill_value", "t"}) {
      if (call[name].given()) dtype = call[name].operand().dtype();
    }
    dtype = call["dtype"].dtype(model.given() ? model.tensor().dtype() : dtype);
    if (!model.given() || call["size"].given()) {
      return fresh(filler(call, toShape(call["size"].integers()), dtype));
    }
    return freshLike(filler(call, toShape(model.tensor().sizes()), dtype), model.tensor(),
                     call["memory_format"].format(Format::Preserve));
  };
}

TensorView filled(Call& call, const Shape& shape, DataType dtype) {
  require(!call["requires_grad"].flag(), "its result is a leaf that needs a gradient");
  const Argument value = call["fill_value"].given() ? call["fill_value"] : call[0];
  return full(call.fusion(), shape, value.fitting(dtype), dtype);
}

TensorView fractions(Call& call, const Shape& shape, DataType dtype) {
  require(!isFloat8(dtype), "there are no random float8 numbers");
  return uniform(call.fusion(), shape, dtype);
}

/// By the method of Box and Muller.
TensorView normals(Call& call, const Shape& shape, DataType dtype) {
  require(!isFloat8(dtype), "there are no random float8 numbers");
  const TensorView distance = uniform(call.fusion(), shape, computeType(dtype));
  const TensorView turn = uniform(call.fusion(), shape, computeType(dtype));
  return roundTo(sqrt(log(1.0 - distance) * -2.0) * cos(turn * (2 * std::numbers::pi)), dtype);
}

Results range(Call& call) {
  call.requireOwnDevice(/*hasModel=*/false);
  const auto isReal = [&](std::string_view name) {
    return call[name].given() && isFloating(call[name].operand().dtype());
  };
  const bool real = isReal("start") || isReal("end") || isReal("step");
  const DataType dtype = call["dtype"].dtype(real ? DataType::Float32 : DataType::Int64);
  require(dtype != DataType::Bool && !isFloat8(dtype) && (isFloating(dtype) || !real),
          "the bounds do not suit the dtype");

  constexpr double kLargestExact = 0x1p53;
  const double start = call["start"].real(0);
  const double end = call["end"].real();
  const double steps = (end - start) / call["step"].real(1);
  require(steps >= 0 && steps < kLargestExact && std::isfinite(call["step"].real(1)) &&
              (real || std::max(std::abs(start), std::abs(end)) < kLargestExact),
          "the range is endless or runs backwards");

  const DataType floating = call.onCuda() ? computeType(dtype) : DataType::Float64;
  TensorView values = cast(prim::iota(call.fusion(), static_cast<int64_t>(std::ceil(steps))),
                           isFloating(dtype) ? floating : DataType::Int64);
  if (call["step"].given() && !call["step"].isLiteral(1))
    values = values * call["step"].like(values);
  if (call["start"].given() && !call["start"].isLiteral(0)) {
    values = values + call["start"].like(values);
  }
  return fresh(cast(values, dtype));
}

/// Whether the probability is above 0 and below 1, where eager draws numbers.
bool isUncertain(const Argument& probability) {
  if (probability.within(std::numeric_limits<double>::min(), 1 - 0x1p-24)) return true;
  require(probability.real() == 0 || probability.real() == 1, "the probability is out of range");
  return false;
}

Results dropped(Call& call) {
  const bool uncertain = isUncertain(call["p"]);
  const Tensor& x = call[0].tensor();
  if (!call["train"].flag() || x.elements() == 0 || (!uncertain && call["p"].real() == 0)) return x;
  if (!uncertain) return call.pointwise(call[0].floating() * 0.0);
  return freshLike(dropout(call[0].floating(), call["p"].operand()).result, x);
}

/// Drops whole channels.
Results droppedChannels(Call& call) {
  const Tensor& x = call[0].tensor();
  if (!isUncertain(call["p"]) || !call["train"].flag() || x.elements() == 0) return dropped(call);
  require(x.rank() >= 2, "the input has no channels");
  Shape shape = toShape(x.sizes());
  std::fill(shape.begin() + 2, shape.end(), 1);
  const TensorView wide = call[0].wide();
  const TensorView scale =
      dropout(full(call.fusion(), shape, 1, wide.dtype()), call["p"].operand()).result;
  return call.pointwise(roundTo(wide * scale, x.dtype()));
}

Results droppedWithMask(Call& call) {
  const Tensor& x = call[0].tensor();
  const auto constantMask = [&](bool kept) {
    return freshLike(prim::constant(call.fusion(), kept, DataType::Bool), x);
  };
  const bool drops = !call["train"].given() || call["train"].flag();
  if (!drops) return {freshLike(x.value(), x), constantMask(true)};
  require(isUncertain(call["p"]) || call["p"].real() == 0, "every element is dropped");
  const auto [result, kept] = dropout(call[0].floating(), call["p"].operand());
  return {freshLike(result, x), freshLike(kept, x)};
}

Results dropoutGradient(Call& call) {
  const TensorView mask = call["mask"].value();
  if (!call.onCuda()) return call.pointwise(call[0].value() * mask * call["scale"].operand());
  const Tensor& incoming = call[0].tensor();
  const TensorView g = call[0].wide();
  return freshLike(roundTo(g * where(mask, call["scale"].like(g), 0.0), incoming.dtype()), incoming,
                   suggestedFormat(incoming.geometry()));
}

Results coinFlips(Call& call) {
  require(!call["generator"].given(), "it draws from a generator of its own");
  const Tensor& x = call[0].tensor();
  require(!isFloat8(x.dtype()) && call["p"].within(0, 1), "the probability is out of range");
  const TensorView draws = uniform(call.fusion(), toShape(x.sizes()), DataType::Float32);
  return fresh(cast(draws < call["p"].operand(), x.dtype()));
}

}  // namespace

void addFactories(Table& table) {
  table.add("zeros new_zeros zeros_like", factory([](Call& c, const Shape& shape, DataType dtype) {
              return full(c.fusion(), shape, 0, dtype);
            }));
  table.add("ones new_ones ones_like", factory([](Call& c, const Shape& shape, DataType dtype) {
              return full(c.fusion(), shape, 1, dtype);
            }));
  table.add("full new_full full_like scalar_tensor tensor.float,int,bool", factory(filled));
  table.add("arange.,start,start_step", range);

  table.random("rand rand_like", factory(fractions));
  table.random("randn randn_like", factory(normals));
  table.random("bernoulli.p bernoulli_.float", coinFlips);
  table.random("dropout", dropped);
  table.random("feature_dropout", droppedChannels);
  table.random("native_dropout", droppedWithMask);
  table.add("native_dropout_backward", dropoutGradient);
}

}  // namespace braze::aten
