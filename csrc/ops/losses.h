#pragma once

#include <optional>

#include "csrc/ops/promotion.h"

namespace braze {

/// In the order of PyTorch's own codes.
enum class LossReduction : uint8_t { None, Mean, Sum };

/// Reduces the losses of single elements, which are in a compute type, and rounds to `dtype`.
TensorView reduceLoss(TensorView losses, LossReduction reduction, DataType dtype);

/// The classes are axis 1 of the scores, or their only axis. A target of an integer type holds a
/// class for each position of the other axes; one that is out of range is an error at run time.
struct ClassLossOptions {
  TensorView weight;  ///< for each class, or undefined
  LossReduction reduction = LossReduction::Mean;
  Operand ignoredClass = -100;
  std::optional<Operand> labelSmoothing;  ///< for `crossEntropy`
};

struct ClassLoss {
  TensorView loss;
  TensorView totalWeight;
};

ClassLoss nllLoss(TensorView logProbabilities, TensorView target,
                  const ClassLossOptions& options = {});
/// A floating target holds a probability for each score.
TensorView crossEntropy(TensorView logits, TensorView target, const ClassLossOptions& options = {});

/// A target with the class axis added, and the weight of each: zero for the ignored class.
struct WeightedTarget {
  int axis;
  TensorView counted;
  TensorView index;  ///< 0 in place of the ignored class
  TensorView weight;
};
WeightedTarget weighTarget(TensorView scores, TensorView target, const ClassLossOptions& options);

}  // namespace braze
