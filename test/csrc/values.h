// Runs small Fusions on the reference evaluator, with numbers written as doubles.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "csrc/base/containers.h"
#include "csrc/ir/number.h"
#include "csrc/passes/rounding.h"
#include "csrc/reference/evaluate.h"

namespace braze::test {

using Values = std::vector<double>;

/// The outputs in row-major order, with the roundings that a kernel has.
inline std::vector<Values> evaluated(const Fusion& fusion, const std::vector<Values>& inputs,
                                     uint64_t seed = 0) {
  const auto tensors = mapped(positions(inputs), [&](int i) {
    return reference::Dense{fusion.inputLayout(i).sizes, {inputs[i].begin(), inputs[i].end()}};
  });
  return mapped(reference::evaluate(settleRounding(fusion), tensors, {}, seed),
                [](const reference::Dense& each) { return mapped(each.values, numberAs<double>); });
}

/// How many of the nodes that the outputs depend on are such.
inline int countLive(const Fusion& fusion, const std::function<bool(const Node&)>& isSuch) {
  std::vector<bool> live(fusion.size());
  for (const Output& output : fusion.outputs()) live[output.value] = true;
  int found = 0;
  for (TensorId id = fusion.size() - 1; id >= 0; --id) {
    if (!live[id]) continue;
    found += isSuch(fusion[id]) ? 1 : 0;
    for (const TensorId operand : fusion[id].operands) live[operand] = true;
  }
  return found;
}

}  // namespace braze::test
