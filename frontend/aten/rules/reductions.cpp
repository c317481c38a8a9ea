// Reductions, scans and softmax.
#include <algorithm>
#include <cmath>
#include <utility>

#include "csrc/base/containers.h"
#include "frontend/aten/table.h"

namespace braze::aten {
namespace {

/// The axes named by "dim". Most operators take an empty list, as None, to mean all of them.
Axes reducedAxes(Call& call, bool emptyMeansAll = true) {
  const int rank = call[0].tensor().rank();
  const Axes axes = sortedAxes(call["dim"].axes(rank), std::max(rank, 1));
  const bool all = !call["dim"].given() || (emptyMeansAll && axes.empty());
  return all || rank == 0 ? axisRange(0, rank) : axes;
}

bool keeps(Call& call) { return call["keepdim"].flag(); }

/// The first argument, cast to "dtype" if that is given.
TensorView inputAsAsked(Call& call) {
  const DataType dtype = call["dtype"].dtype(call[0].value().dtype());
  require(!isFloat8(dtype), "float8 tensors can only be moved and converted");
  return cast(call[0].value(), dtype);
}

Tensor resultAsAsked(Call& call, TensorView result) {
  return fresh(cast(result, call["dtype"].dtype(result.dtype())));
}

using Reduction = TensorView (*)(TensorView x, const Axes& axes, bool keepAxes);

Rule reducing(Reduction reduction) {
  return [reduction](Call& call) {
    return resultAsAsked(call, reduction(inputAsAsked(call), reducedAxes(call), keeps(call)));
  };
}

Rule testing(Reduction reduction) {
  return [reduction](Call& call) {
    const TensorView x = call[0].value();
    const TensorView result = reduction(x, reducedAxes(call, false), keeps(call));
    return fresh(x.dtype() == DataType::UInt8 ? cast(result, x.dtype()) : result);
  };
}

TensorView sumWithoutNan(TensorView x, const Axes& axes, bool keepAxes) {
  return sum(isFloating(x.dtype()) ? where(isNan(x), 0.0, x) : x, axes, keepAxes);
}

TensorView meanWithoutNan(TensorView x, const Axes& axes, bool keepAxes) {
  require(isFloating(x.dtype()), "the operator needs a floating tensor");
  return roundTo(sumWithoutNan(widen(x), axes, keepAxes) / sum(~isNan(x), axes, keepAxes),
                 x.dtype());
}

TensorView countNonZero(TensorView x, const Axes& axes, bool keepAxes) {
  return sum(cast(x, DataType::Bool), axes, keepAxes);
}

using Search = Extreme (*)(TensorView x, const Axes& axes, bool keepAxes);

void addSearches(Table& table, std::string_view both, std::string_view indexOnly, Search search) {
  table.add(both, [search](Call& c) -> Results {
    const auto [value, index] = search(c[0].value(), reducedAxes(c), keeps(c));
    return {fresh(value), fresh(index)};
  });
  table.add(indexOnly, [search](Call& c) {
    require(c[0].value().dtype() != DataType::Bool, "the operator is not defined for bool");
    return fresh(search(c[0].value(), reducedAxes(c), keeps(c)).index);
  });
}

Rule spreading(bool takesRoot, bool withMean) {
  return [=](Call& call) -> Results {
    const TensorView x = call[0].floating();
    Operand correction = 1;
    if (call["unbiased"].given()) correction = call["unbiased"].integer();
    if (call["correction"].given()) correction = call["correction"].operand();
    const auto [mean, variance] = statistics(x, reducedAxes(call), correction, keeps(call));
    // The relu gives the root a zero gradient at zero, as in eager.
    const Tensor spread = fresh(roundTo(takesRoot ? sqrt(relu(variance)) : variance, x.dtype()));
    if (!withMean) return spread;
    const bool isEmpty = call[0].tensor().elements() == 0;
    return {spread, fresh(roundTo(isEmpty ? mean * NAN : mean, x.dtype()))};
  };
}

Tensor norm(Call& call, double order) {
  const DataType own = call[0].floating().dtype();
  const TensorView x = inputAsAsked(call);
  require(promote(own, x.dtype()) == x.dtype(), "the dtype is narrower than the tensor's");
  const Axes axes = reducedAxes(call);
  require(order >= 0 || allOf(axes, [&](int axis) { return x.size(axis) != 0; }),
          "an empty axis has no norm of negative order");
  return fresh(vectorNorm(x, order, axes, keeps(call)));
}

/// Applies `function` along "dim", which a 0-dim tensor may name too.
template <class Function>
TensorView alongDim(Call& call, TensorView x, Function function) {
  const int axis = call["dim"].axis(x.rank());
  return x.rank() == 0 ? squeeze(function(unsqueeze(x, {0}), 0), {0}) : function(x, axis);
}

using AxisFunction = TensorView (*)(TensorView x, int axis);

Rule scanning(AxisFunction scan) {
  return [scan](Call& call) {
    const DataType own = call[0].value().dtype();
    require(call["dtype"].dtype(own) == own || !call.inPlace(), "the dtype is not the tensor's");
    require(call["dtype"].dtype(DataType::Int64) != DataType::Bool, "bools cannot be scanned");
    return resultAsAsked(call, alongDim(call, inputAsAsked(call), scan));
  };
}

Rule normalizing(AxisFunction function) {
  return [function](Call& call) {
    TensorView x = inputAsAsked(call);
    if (call["half_to_float"].flag()) {
      require(call.onCuda() && x.dtype() == DataType::Float16, "only CUDA widens float16 here");
      x = widen(x);
    }
    return fresh(alongDim(call, x, function));
  };
}

/// Gives zeros for a row that is wholly masked.
TensorView safeSoftmax(TensorView x, int axis) {
  const TensorView masked = all(eq(x, -HUGE_VAL), {axis}, true);
  return where(masked, 0.0, softmax(where(masked, 0.0, x), axis));
}

Rule softmaxGradient(bool logarithmic) {
  return [logarithmic](Call& call) {
    const TensorView g = call[0].wide();
    const TensorView y = call[1].wide();
    require(g.shape() == y.shape() && call[0].value().dtype() == call[1].value().dtype(),
            "the gradient does not match the result");
    const Axes axes = reducedAxes(call);
    const TensorView gradient =
        logarithmic ? g - exp(y) * sum(g, axes, true) : y * (g - sum(g * y, axes, true));
    const DataType own = call[0].value().dtype();
    const bool narrows = own == DataType::Float32 && call[3].dtype(own) == DataType::Float16;
    return fresh(roundTo(gradient, narrows ? DataType::Float16 : own));
  };
}

/// Only the pooling of each whole plane, which eager too computes as a mean.
Results globalAverage(Call& call) {
  const Tensor& x = call[0].tensor();
  require(call[1].integers() == Sizes{1, 1} && (x.rank() == 3 || x.rank() == 4) &&
              !contains(std::span(x.sizes()).last(2), 0),
          "it pools parts of a plane");
  const TensorView average = mean(call[0].value(), {-2, -1}, true);
  return fresh(average, suggestedFormat(x.geometry()));
}

Results cosineSimilarity(Call& call) {
  const DataType dtype = promote(call[0].floating().dtype(), call[1].floating().dtype());
  const Shape shape = (call[0].value() * call[1].value()).shape();
  const Axes axes = shape.empty() ? Axes() : Axes{call["dim"].axis(count(shape))};
  require(call["dim"].axis(count(shape)) >= 0 && call["eps"].within(0, HUGE_VAL),
          "eps is negative");
  const auto unit = [&](int i) {
    const TensorView x = expand(cast(call[i].value(), computeType(dtype)), shape);
    const TensorView length = vectorNorm(x, 2, axes, true);
    // Eager raises the length to eps without a change to its gradient.
    const TensorView raised =
        length - detach(length) + detach(clampMin(length, call["eps"].like(x)));
    return x / where(isInf(length), length, raised);
  };
  return fresh(roundTo(sum(unit(0) * unit(1), axes), dtype));
}

Results summedToSize(Call& call) {
  const Tensor& x = call[0].tensor();
  if (!call[1].given() || (x.rank() > 0 && call[1].integers() == x.sizes())) return x;
  const TensorView total = sumToShape(call[0].value(), toShape(call[1].integers()));
  return fresh(isFloating(x.dtype()) ? roundTo(total, x.dtype()) : total);
}

}  // namespace

void addReductions(Table& table) {
  table.add("sum.,dim_IntList", reducing(sum));
  table.add("nansum", reducing(sumWithoutNan));
  table.add("nanmean", reducing(meanWithoutNan));
  table.add("mean.,dim", reducing(mean));
  table.add("prod.,dim_int", reducing(prod));
  table.add("amax", reducing(amax));
  table.add("amin", reducing(amin));
  for (const auto& [name, combiner] : {std::pair{"max", Combiner::Max}, {"min", Combiner::Min}}) {
    table.add(name, [combiner = combiner](Call& c) {
      return fresh(extremeOrNan(combiner, c[0].value(), reducedAxes(c)));
    });
  }
  table.add("count_nonzero.,dim_IntList", reducing(countNonZero));
  table.add("any.,dim,dims", testing(any));
  table.add("all.,dim,dims", testing(all));
  table.add("logsumexp special_logsumexp", [](Call& c) {
    require(c[0].tensor().rank() == 0 || !c["dim"].integers().empty(), "it names no axis");
    return fresh(logSumExp(c[0].value(), reducedAxes(c), keeps(c)));
  });
  table.add("aminmax", [](Call& c) -> Results {
    const TensorView x = c[0].value();
    return {fresh(amin(x, reducedAxes(c), keeps(c))), fresh(amax(x, reducedAxes(c), keeps(c)))};
  });
  addSearches(table, "max.dim", "argmax", maxWithIndex);
  addSearches(table, "min.dim", "argmin", minWithIndex);
  table.add("sum_to_size _grad_sum_to_size", summedToSize);

  table.add("var.,dim,correction", spreading(false, false));
  table.add("std.,dim,correction", spreading(true, false));
  table.add("var_mean.,dim,correction", spreading(false, true));
  table.add("std_mean.,dim,correction", spreading(true, true));
  table.add("linalg_vector_norm norm.Scalar,ScalarOpt_dtype,ScalarOpt_dim,ScalarOpt_dim_dtype",
            [](Call& c) { return norm(c, c[1].real(2)); });
  table.add("linalg_norm", [](Call& c) {
    const size_t axes = c["dim"].given() ? c["dim"].integers().size() : c[0].tensor().rank();
    require(axes == 1 || (!c["ord"].given() && (axes == 2 || !c["dim"].given())),
            "it is a matrix norm");
    return norm(c, c["ord"].real(2));
  });
  table.add("frobenius_norm.dim", [](Call& c) {
    require(c["dim"].integers().size() <= 2, "it names more than two axes");
    return norm(c, 2);
  });

  table.add("dot", [](Call& c) {
    const TensorView x = c[0].value();
    require(x.rank() == 1 && x.shape() == c[1].value().shape() && x.dtype() == c[1].value().dtype(),
            "the vectors do not match");
    require(isFloating(x.dtype()) || (isInteger(x.dtype()) && !c.onCuda()),
            "the dtype has no dot product");
    return fresh(roundTo(sum(widen(x) * widen(c[1].value()), {0}), x.dtype()));
  });
  table.add("cosine_similarity", cosineSimilarity);
  table.add("adaptive_avg_pool2d", globalAverage);

  table.add("cumsum", scanning(cumsum));
  table.add("cumprod", scanning(cumprod));
  table.add("softmax.int _softmax special_softmax", normalizing(softmax));
  table.add("log_softmax.int _log_softmax special_log_softmax", normalizing(logSoftmax));
  table.add("_safe_softmax", normalizing(safeSoftmax));
  table.add("_softmax_backward_data", softmaxGradient(false));
  table.add("_log_softmax_backward_data", softmaxGradient(true));
}

}  // namespace braze::aten
