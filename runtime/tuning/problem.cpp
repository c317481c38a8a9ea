#include "runtime/tuning/problem.h"

#include "csrc/base/containers.h"
#include "csrc/ir/fusion.h"

namespace braze {
namespace {

/// Two units in the last place of a stored type; for the others, the error of a long sum.
double toleranceOf(DataType dtype) {
  switch (dtype) {
    case DataType::Float8E5M2: return 0x1p-1;
    case DataType::Float8E4M3: return 0x1p-2;
    case DataType::BFloat16: return 0x1p-6;
    case DataType::Float16: return 0x1p-9;
    case DataType::Float32: return 1e-4;
    case DataType::Float64: return 1e-11;
    default: return 0;
  }
}

bool dependsOnOrder(const Node& node) {
  const auto rounds = [](Combiner combiner) {
    return combiner != Combiner::Max && combiner != Combiner::Min && combiner != Combiner::ArgMax &&
           combiner != Combiner::ArgMin;
  };
  if (const auto* reduce = node.as<op::Reduce>()) return rounds(reduce->combiner);
  return node.is<op::Scan>() && rounds(node.as<op::Scan>()->combiner);
}

/// Plans differ only in the order of their sums. What no sum feeds must be equal, and what one does
/// is as exact as the narrowest type on the way.
std::vector<double> tolerances(const Fusion& fusion) {
  std::vector<double> result(fusion.size());
  for (TensorId id = 0; id < fusion.size(); ++id) {
    const Node& node = fusion[id];
    for (const TensorId operand : node.operands) result[id] = std::max(result[id], result[operand]);
    if (result[id] > 0 || dependsOnOrder(node)) {
      result[id] = std::max(result[id], toleranceOf(node.dtype));
    }
  }
  return result;
}

int64_t indexLimitOf(const Fusion& fusion) {
  constexpr int64_t kLimitWithoutGather = 16;
  int64_t limit = INT64_MAX;
  for (TensorId id = 0; id < fusion.size(); ++id) {
    if (const auto* gather = fusion[id].as<op::Gather>()) {
      limit = std::min(limit, fusion[fusion[id].operands[0]].sizes()[gather->axis]);
    }
  }
  return limit == INT64_MAX ? kLimitWithoutGather : std::max<int64_t>(limit, 1);
}

TensorSpan operandOf(const TensorLayout& layout) {
  return {layout.dtype, spannedBytes(layout), std::max(layout.alignment, sizeOf(layout.dtype))};
}

}  // namespace

TuningProblem problemOf(const Fusion& concrete, LoweredPlan reference) {
  TuningProblem problem{.scalars = count(concrete.scalars()),
                        .indexLimit = indexLimitOf(concrete),
                        .reference = std::move(reference)};
  for (int i = 0; i < count(concrete.inputs()); ++i) {
    problem.inputs.push_back(operandOf(concrete.inputLayout(i)));
  }
  const std::vector<double> tolerance = tolerances(concrete);
  for (int i = 0; i < count(concrete.outputs()); ++i) {
    const Output& output = concrete.outputs()[i];
    const bool fresh = output.overwrites == kNoTensor;
    problem.outputs.push_back(fresh ? operandOf(concrete.outputLayout(i)) : TensorSpan{});
    TensorSpan& target = fresh ? problem.outputs.back()
                               : problem.inputs[positionOf(concrete.inputs(), output.overwrites)];
    target.written = true;
    target.tolerance = tolerance[output.value];
  }
  return problem;
}

}  // namespace braze
