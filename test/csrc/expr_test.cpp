#include "csrc/ir/expr.h"

#include <gtest/gtest.h>

#include <functional>

#include "csrc/base/arithmetic.h"
#include "csrc/ir/expr_bounds.h"
#include "test/support/random_fusion.h"
#include "test/support/seeds.h"

namespace braze::test {
namespace {

const Expr kM = Expr::symbol(0);
const Expr kN = Expr::symbol(1);
const Expr kI = Expr::loop(0, kM);
const Expr kJ = Expr::loop(1, kN * 8);
const Expr kLane = Expr::loop(2, 8);

TEST(Expr, SimplifiesAsItIsBuilt) {
  EXPECT_EQ(kI + kJ - kI, kJ);
  EXPECT_EQ(floorDiv(kI * 8 + kLane, Expr(8)), kI);
  EXPECT_EQ(mod(kI * kN * 8 + kJ, kN * 8), kJ);
  EXPECT_EQ(mod(kJ * 8 + kLane, kM * 8), mod(kJ, kM) * 8 + kLane);
  EXPECT_EQ(recombine(floorDiv(kJ, kM) * kM + mod(kJ, kM)), kJ);
  EXPECT_EQ(floorDiv(Expr(-1), Expr(8)), -1);
  EXPECT_EQ(knownDivisor(kI * 12 + kN * 8), 4);
}

TEST(Expr, GuardsOnlyWhatItCannotProve) {
  EXPECT_EQ(guardFor(kI * kN * 8 + kJ, kM * kN * 8), std::nullopt);
  EXPECT_EQ(guardFor(kI * 8 + kLane, kN * 8), (Guard{kI, kN}));
  EXPECT_EQ(guardFor(kI - 1, kM), (Guard{kI - 1, kM}));
}

/// An expression, and its value by plain arithmetic at one point.
struct Known {
  Expr expr;
  int64_t value;
};

TEST(Expr, RandomExpressionsKeepTheirValuesAndTheirProofsHold) {
  for (int seed = 0; seed < casesToDraw(3000); ++seed) {
    Dice dice(seed);
    const std::vector<int64_t> sizes = {1 + dice.below(6), 1 + dice.below(3)};
    const std::vector<int64_t> loops = {dice.below(sizes[0]), dice.below(sizes[1] * 8),
                                        dice.below(8)};
    const std::vector<Known> factors = {{2, 2},
                                        {3, 3},
                                        {8, 8},
                                        {24, 24},
                                        {kM, sizes[0]},
                                        {kN * 8, sizes[1] * 8},
                                        {kM + 1, sizes[0] + 1}};
    std::vector<Known> made = {{kI, loops[0]}, {kJ, loops[1]}, {kLane, loops[2]}, {-5, -5}};
    for (int step = 0; step < 8; ++step) {
      const Known a = dice.among(made);
      const Known b = dice.among(made);
      const Known by = dice.among(factors);
      const int64_t quotient = floorDiv(a.value, by.value);
      const bool isInside = quotient == 0;
      const Known next =
          dice.among<Known>({{recombine(a.expr * by.expr + b.expr), a.value * by.value + b.value},
                             {a.expr - b.expr, a.value - b.value},
                             {floorDiv(a.expr, by.expr), quotient},
                             {mod(a.expr, by.expr), a.value - quotient * by.value},
                             {isInside ? within(a.expr, by.expr) : a.expr, a.value}});
      const auto at = [&](const Expr& e) {
        return evaluate(e, [&](const Atom& atom) {
          return (atom.kind == Atom::Kind::Symbol ? sizes : loops)[atom.id];
        });
      };
      ASSERT_EQ(at(next.expr), next.value) << "seed " << seed << ": " << toString(next.expr);
      ASSERT_TRUE(!provablyNonNegative(next.expr) || next.value >= 0) << toString(next.expr);
      const std::optional<Guard> guard = guardFor(a.expr, by.expr);
      ASSERT_EQ(!guard || (at(guard->index) >= 0 && at(guard->index) < at(guard->extent)), isInside)
          << toString(a.expr);
      made.push_back(next);
    }
  }
}

}  // namespace
}  // namespace braze::test
