// Products among random views, prologues and epilogues.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "csrc/base/containers.h"
#include "csrc/ir/text.h"
#include "csrc/ops/ops.h"
#include "scheduler/candidates.h"
#include "test/support/agreement.h"
#include "test/support/seeds.h"

namespace braze::test {
namespace {

class RandomProduct {
 public:
  explicit RandomProduct(int seed) : random_(seed) {}

  Fusion run() && {
    const int64_t rows = oneOf<int64_t>({1, 3, 16, 24, 37, 72});
    const int64_t columns = rows < 16 ? 256 : oneOf<int64_t>({16, 19, 32, 64, 96});
    const int64_t depth = rows < 16 ? 256 : oneOf<int64_t>({16, 23, 64, 72});
    const int batched = rows < 16 ? 0 : oneOf({0, 0, 1, 2, 3});
    const TensorView a = factor((batched & 1) != 0, rows, depth);
    TensorView y = matmul(a, transpose(factor((batched & 2) != 0, columns, depth), -1, -2));
    if (chance()) y = y + denseInput(fusion_, dtype_, {columns});
    if (chance()) fusion_.output(y);
    if (chance()) y = relu(y) * denseInput(fusion_, dtype_, y.node().sizes());
    if (chance()) y = transpose(y, -1, -2);
    if (chance()) y = flip(y, -1);
    if (chance() && y.node().elements() % 4 == 0) y = reshape(y, {y.node().elements() / 4, 4});
    fusion_.output(y);
    return std::move(fusion_);
  }

 private:
  template <class T>
  T oneOf(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  bool chance() { return random_() % 4 == 0; }

  TensorView factor(bool batched, int64_t rows, int64_t depth) {
    const int64_t before = oneOf<int64_t>({0, 0, 0, 8, 3});
    const bool inHeads = before == 0 && depth % 8 == 0 && chance();
    std::vector<int64_t> sizes = {rows, depth + before};
    if (inHeads) sizes = {rows, depth / 8, 8};
    if (batched) sizes.insert(sizes.begin(), 2);
    std::vector<int> order = positions(sizes);
    if (chance()) std::shuffle(order.begin(), order.end(), random_);
    TensorView x = denseInput(fusion_, dtype_, sizes, order);
    x = inHeads ? reshape(x, batched ? Shape{2, rows, depth} : Shape{rows, depth})
                : narrow(x, -1, before, depth);
    return chance() ? abs(x) : x;
  }

  std::mt19937 random_;
  DataType dtype_ = oneOf({DataType::Float16, DataType::BFloat16, DataType::Float32});
  Fusion fusion_;
};

TEST(RandomProducts, EachProposalGivesAKernelAndTheChosenOnesAgree) {
  const int seeds = casesToDraw(40);
  std::vector<Case> cases;
  int tiled = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    const Fusion fusion = RandomProduct(seed).run();
    Plan plan = choosePlan(fusion, deviceDescription());
    for (Segment& segment : plan.segments) {
      const auto kernel = std::make_shared<const Fusion>(segment.schedule.fusion());
      for (const RankedTiling& ranked :
           rankTilings(*kernel, deviceDescription(), Sizes::Class).tilings) {
        if (!ranked.tiling.product && ranked.tiling.strategy != "matrix_vector") continue;
        const Schedule schedule = applyTiling(kernel, *ranked.work, ranked.tiling);
        ASSERT_NO_THROW(std::ignore = generateKernel(schedule, deviceDescription()))
            << "seed " << seed << "\n"
            << toString(*kernel) << toString(schedule);
        if (++tiled % 3 == 0) segment.schedule = schedule;
      }
    }
    cases.push_back({"seed " + std::to_string(seed), fusion, plan});
  }
  EXPECT_GT(tiled, seeds);
  expectAgreement(cases);
}

}  // namespace
}  // namespace braze::test
