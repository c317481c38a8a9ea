#include <gmock/gmock.h>

#include "csrc/ops/ops.h"
#include "test/support/agreement.h"

namespace braze::test {
namespace {

using enum ParallelType;
using testing::HasSubstr;
using testing::Not;

/// Rows of an odd length, each peeled and taken in vectors by a loop or by blocks.
Schedule overOddRows(bool sums, ParallelType outermost) {
  Fusion fusion;
  const TensorView x = denseInput(fusion, DataType::Float32, {5, 1203});
  const TensorView result = sums ? sum(exp(x), {1}) : exp(x);
  fusion.output(result);
  Schedule schedule(fusion);
  schedule.peel(result, 1, 4).split(result, 1, 4).parallelize(result, 2, Vectorize);
  schedule.split(result, 1, 32).parallelize(result, 2, ThreadX);
  schedule.split(result, 1, 3).parallelize(result, 2, Unroll);
  return schedule.parallelize(result, 1, outermost).parallelize(result, 0, BlockY);
}

TEST(Interiors, OfRowsRunWithoutGuardsAndAgreeWithTheReference) {
  for (const auto& kernels :
       expectAgreement({scheduled("blocks", overOddRows(false, BlockX).specialize()),
                        scheduled("loop", overOddRows(false, Serial).specialize()),
                        scheduled("sum", overOddRows(true, Serial).specialize()),
                        scheduled("class", overOddRows(true, Serial))})) {
    const std::string& source = kernels[0].source;
    const size_t start = source.find("if (inWholeWarp(");
    ASSERT_NE(start, std::string::npos);
    const std::string interior = source.substr(start, source.find("} else {", start) - start);
    EXPECT_THAT(interior, HasSubstr("load<4>"));
    EXPECT_THAT(interior.substr(interior.find('\n')), Not(HasSubstr("uindex_t(at")));
  }
}

TEST(Interiors, AreNotCompiledApartForAClassOfSizesWithoutALoop) {
  EXPECT_THAT(expectAgreement({scheduled("class", overOddRows(false, BlockX))})[0][0].source,
              Not(HasSubstr("inWholeWarp")));
}

}  // namespace
}  // namespace braze::test
