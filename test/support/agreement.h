// Checks kernels against the reference evaluator, on seeded inputs.
#pragma once

#include <string>
#include <vector>

#include "test/support/run.h"

namespace braze::test {

struct Case {
  std::string name;
  Fusion fusion;
  std::optional<Plan> plan;  ///< `choosePlan`'s if absent
};

[[nodiscard]] Case scheduled(std::string name, const Schedule& schedule);

/// Floats are in [-1, 1] and integers in [0, 3), so that they can index. Returns each case's
/// kernels.
std::vector<std::vector<GeneratedKernel>> expectAgreement(const std::vector<Case>& cases);

/// Row-major, unless the `order` of the axes in memory is given, outermost first.
TensorView denseInput(Fusion& fusion, DataType dtype, const std::vector<int64_t>& sizes,
                      std::vector<int> order = {});

}  // namespace braze::test
