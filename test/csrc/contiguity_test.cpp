#include "csrc/analysis/contiguity.h"

#include <gtest/gtest.h>

#include "csrc/analysis/indexer.h"
#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "csrc/ops/ops.h"
#include "test/support/agreement.h"

namespace braze::test {
namespace {

/// One letter for each axis: `c` is contiguous with the next axis in memory, `g` has a gap after
/// each of its steps, `b` is broadcast and `r` is reduced.
std::vector<std::string> mixes() {
  std::vector<std::string> all = {""};
  for (size_t i = 0; all[i].size() < 4; ++i) {
    for (const char kind : {'c', 'g', 'b', 'r'}) all.push_back(all[i] + kind);
  }
  return {all.begin() + 1, all.end()};
}

int64_t extentOf(int axis) { return std::vector<int64_t>{3, 2, 5, 4}[axis]; }

/// For the axes that are not in `dropped`. Those that are in `stored` occupy memory.
std::vector<int64_t> stridesOf(const std::string& mix, std::string_view stored,
                               std::string_view dropped) {
  std::vector<int64_t> strides;
  int64_t span = 1;
  for (int axis = count(mix) - 1; axis >= 0; --axis) {
    if (contains(dropped, mix[axis])) continue;
    const bool occupies = contains(stored, mix[axis]);
    span += mix[axis] == 'g' ? 1 : 0;
    strides.insert(strides.begin(), occupies ? span : 0);
    span *= occupies ? extentOf(axis) : 1;
  }
  return strides;
}

std::vector<std::vector<int>> runsOf(const std::string& mix, std::string_view stored) {
  std::vector<std::vector<int>> runs;
  bool isOpen = false;
  for (int axis = 0; axis < count(mix); ++axis) {
    if (!contains(stored, mix[axis])) continue;
    if (!isOpen) runs.emplace_back();
    runs.back().push_back(axis);
    isOpen = mix[axis] != 'g';
  }
  return runs;
}

std::vector<IterDomain> axesOf(const std::string& mix, bool expanded) {
  return mapped(positions(mix), [&](int axis) -> IterDomain {
    if (mix[axis] == 'b') return {expanded ? extentOf(axis) : 1, IterType::Broadcast};
    return {extentOf(axis), mix[axis] == 'r' ? IterType::Reduction : IterType::Iteration};
  });
}

TEST(Contiguity, OwnBroadcastAndReducedAxesJoinNoRunAndBreakNone) {
  ASSERT_EQ(mixes().size(), 340);
  for (const std::string& mix : mixes()) {
    for (const bool expanded : {false, true}) {
      EXPECT_EQ(contiguousRuns(axesOf(mix, expanded), toShape(stridesOf(mix, "cg", "r"))),
                runsOf(mix, "cg"))
          << mix;
    }
  }
}

TEST(Contiguity, TheStrideOfAnAxisOfExtentOneMeansNothing) {
  const std::vector<IterDomain> axes = {{3}, {1, IterType::Broadcast}, {4}};
  for (const int64_t stride : {0, 1, 4, 12, 99}) {
    EXPECT_EQ(contiguousRuns(axes, {4, stride, 1}), (std::vector<std::vector<int>>{{0, 2}}));
  }
}

TEST(Contiguity, AnAddressDividesOnlyBetweenRuns) {
  for (const std::string& mix : mixes()) {
    const Shape shape = mapped(axesOf(mix, /*expanded=*/false), std::mem_fn(&IterDomain::extent));
    const Expr flat = Expr::loop(0, product(valuesOf(shape)));
    const Expr offset = offsetOf(delinearize(flat, shape), toShape(stridesOf(mix, "cgr", "")));
    EXPECT_EQ(offset.terms().size(), runsOf(mix, "cgr").size()) << mix << ": " << toString(offset);
  }
}

TEST(Contiguity, KernelsAreRightForEveryMix) {
  std::vector<Case> cases;
  for (const std::string& mix : mixes()) {
    const std::vector<IterDomain> axes = axesOf(mix, /*expanded=*/cases.size() % 3 == 0);
    Fusion fusion;
    const TensorView x =
        fusion.input({DataType::Float32,
                      mapped(axes, [](const IterDomain& axis) { return axis.extent.value(); }),
                      stridesOf(mix, "cgr", "")});
    const Axes reduced = filtered(positions(mix), [&](int axis) { return mix[axis] == 'r'; });
    fusion.output(sum(-x, reduced), toShape(stridesOf(mix, "cgb", "r")));
    cases.push_back({mix, fusion});
  }
  expectAgreement(cases);
}

TEST(Contiguity, AKernelTakesApartOnlyWhatItMust) {
  const auto divisions = [](const std::vector<int64_t>& strides) {
    Fusion fusion;
    const TensorView y = -fusion.input({DataType::Float32, {3, 2, 5, 4}, strides});
    fusion.output(y);
    Schedule flat(fusion);
    flat.merge(y, 0).merge(y, 0).merge(y, 0);
    const std::string source = expectAgreement({scheduled("flat", flat)})[0].at(0).source;
    int found = 0;
    for (size_t at = 0; (at = source.find(".quotient(", at + 1)) != std::string::npos;) ++found;
    return found;
  };
  EXPECT_EQ(divisions({40, 20, 4, 1}), 0);
  EXPECT_EQ(divisions({42, 21, 4, 1}), 1);
  EXPECT_EQ(divisions({53, 26, 5, 1}), 3);
}

}  // namespace
}  // namespace braze::test
