// Reductions over the given axes; over none, they reduce nothing. Half types accumulate in float32.
#pragma once

#include "csrc/ops/views.h"

namespace braze {

/// Integers and bools give int64.
TensorView sum(TensorView x, const Axes& axes, bool keepAxes = false);
TensorView prod(TensorView x, const Axes& axes, bool keepAxes = false);
TensorView mean(TensorView x, const Axes& axes, bool keepAxes = false);
/// NaN wins. These throw Error for an axis that is known to be empty.
TensorView amax(TensorView x, const Axes& axes, bool keepAxes = false);
TensorView amin(TensorView x, const Axes& axes, bool keepAxes = false);
/// `amax` or `amin`, but where the result is NaN, the elements that are share its gradient.
TensorView extremeOrNan(Combiner combiner, TensorView x, const Axes& axes, bool keepAxes = false);
TensorView any(TensorView x, const Axes& axes, bool keepAxes = false);
TensorView all(TensorView x, const Axes& axes, bool keepAxes = false);
TensorView logSumExp(TensorView x, const Axes& axes, bool keepAxes = false);
/// The p-norm, for any `order`: 0 counts, and the infinities give the extreme magnitudes.
TensorView vectorNorm(TensorView x, double order, const Axes& axes, bool keepAxes = false);

struct Extreme {
  TensorView value;
  TensorView index;  ///< of its first occurrence, in row-major order over the reduced axes
};
Extreme maxWithIndex(TensorView x, const Axes& axes, bool keepAxes = false);
Extreme minWithIndex(TensorView x, const Axes& axes, bool keepAxes = false);

/// In the compute type of the tensor that they describe.
struct Statistics {
  TensorView mean;
  TensorView variance;
};
/// The squared deviations are divided by their number less `correction`.
Statistics statistics(TensorView x, const Axes& axes, const Operand& correction = 0,
                      bool keepAxes = false);

TensorView cumsum(TensorView x, int axis);
TensorView cumprod(TensorView x, int axis);

/// The number of elements along `axes`, as a weak scalar.
TensorView countAlong(TensorView x, const Axes& axes);
/// Undoes a broadcast from `shape` by summing. The result has the compute type of `x`.
TensorView sumToShape(TensorView x, const Shape& shape);

}  // namespace braze
