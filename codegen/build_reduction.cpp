#include "codegen/build_reduction.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "csrc/ir/number.h"

namespace braze {
namespace {

using Kind = Value::Kind;
using Tuple = std::vector<ValueId>;

class ReductionBuilder {
 public:
  ReductionBuilder(ValueGraph& graph, const op::Reduce& reduce, DataType dtype)
      : graph_(graph),
        combiner_(reduce.combiner),
        approximate_(reduce.approximate),
        dtype_(dtype) {}

  Tuple join(Combiner combiner, Tuple tuple, const std::vector<int>& loops,
             const Predicate& predicate) {
    if (loops.empty() && predicate.empty()) return tuple;
    const Value& term = graph_[tuple[0]];
    const bool isProduct =
        term.kind == Kind::Apply && term.op == ElementOp::Mul && isFloating(term.dtype);
    if (combiner == Combiner::Sum && isProduct) tuple = term.operands;
    const DataType dtype = computeType(term.dtype);
    Tuple results = {graph_.add({.kind = Kind::Reduce,
                                 .dtype = dtype,
                                 .operands = std::move(tuple),
                                 .combiner = combiner,
                                 .predicate = predicate,
                                 .bound = loops})};
    for (int i = 1; i < infoOf(combiner).results; ++i) {
      results.push_back(
          graph_.add({Kind::Component, resultType(combiner, i, dtype_), {results[0]}, {}, i}));
    }
    return results;
  }

  /// Moments and sums of exponentials cost a division or an exponential to join, so values that
  /// are at hand together are reduced in two plain passes. `elements` is given if these are all the
  /// values.
  Tuple twoPasses(const Tuple& operands, const std::vector<int>& loops, const Predicate& predicate,
                  const std::optional<Expr>& elements) {
    const auto over = [&](Combiner combiner, ValueId value) {
      return join(combiner, {value}, loops, predicate)[0];
    };
    const ValueId x = operands[0];
    if (sumsExponentials(combiner_)) {
      const auto below = [&](ValueId value, ValueId max) {
        return graph_.apply(ElementOp::Sub, {value, elements ? max : shiftFor(max)});
      };
      const ValueId max = over(Combiner::Max, x);
      // Only a whole row's terms can be shared with the Fusion's own.
      const ValueId weight =
          graph_.apply(ElementOp::Exp, {below(x, max)}, approximate_ || !elements);
      if (combiner_ == Combiner::SumExp) return {max, over(Combiner::Sum, weight)};
      const ValueId origin = over(Combiner::Max, operands[2]);
      const ValueId scaled =
          apply(ElementOp::Mul, {weight, graph_.literal(kWeightedSumScale, dtype_)});
      const ValueId term = graph_.apply(ElementOp::Mul, {scaled, below(operands[1], origin)});
      return {max, over(Combiner::Sum, weight), origin, over(Combiner::Sum, term)};
    }
    return elements ? momentsOfAll(x, loops, predicate, *elements)
                    : momentsOfPart(x, loops, predicate);
  }

  /// An extreme, and then the first place that has it, cost far less than pairs that are compared.
  /// A zero may lose its sign by that.
  Tuple firstExtreme(const Tuple& operands, const std::vector<int>& loops,
                     const Predicate& predicate) {
    const ValueId x = operands[0];
    const Combiner plain = combiner_ == Combiner::ArgMax ? Combiner::Max : Combiner::Min;
    const ValueId extreme = join(plain, {x}, loops, predicate)[0];
    const ValueId place = graph_.convert(operands[1], DataType::Int32);
    const ValueId nowhere =
        graph_.literal(identityOf(Combiner::Min, DataType::Int32)[0], DataType::Int32);
    const ValueId ifEqual =
        apply(ElementOp::Where, {apply(ElementOp::Equal, {x, extreme}), place, nowhere});
    const ValueId found =
        apply(ElementOp::Where, {apply(ElementOp::Equal, {x, x}), ifEqual, place});
    return {extreme,
            graph_.convert(join(Combiner::Min, {found}, loops, predicate)[0], DataType::Int64)};
  }

  /// Where each element has a guard of its own, it is cheaper to apply it once than in both passes.
  ValueId masked(ValueId x, Predicate predicate) {
    const ValueId lowest = graph_.literal(identityOf(Combiner::Max, dtype_)[0], dtype_);
    return graph_.add({.kind = Kind::Select,
                       .dtype = dtype_,
                       .operands = {x, lowest},
                       .predicate = std::move(predicate)});
  }

  /// The online sum is finite for an infinite maximum, where two passes give NaN.
  Tuple finish(Tuple tuple) {
    if (!sumsExponentials(combiner_)) return tuple;
    for (int sum = 1; sum < count(tuple); sum += 2) {
      const ValueId zeroOrNan = graph_.apply(ElementOp::Sub, {tuple[sum - 1], tuple[sum - 1]});
      tuple[sum] = graph_.apply(ElementOp::Add, {tuple[sum], zeroOrNan});
    }
    return tuple;
  }

 private:
  /// A part that is all -inf must add 0 to the sum, and not NaN.
  ValueId shiftFor(ValueId max) {
    const ValueId lowest = graph_.literal(identityOf(Combiner::Max, dtype_)[0], dtype_);
    return apply(ElementOp::Where,
                 {apply(ElementOp::Equal, {max, lowest}), graph_.literal(0.0, dtype_), max});
  }

  /// The first mean is off by the rounding of its sum. The sum of the deviations from it corrects
  /// both results, so that a constant row has a variance of exactly 0.
  Tuple momentsOfAll(ValueId x, const std::vector<int>& loops, const Predicate& predicate,
                     const Expr& elements) {
    using enum ElementOp;
    const auto total = [&](ValueId term) {
      return join(Combiner::Sum, {term}, loops, predicate)[0];
    };
    const auto number = [&](double value) { return graph_.literal(value, dtype_); };
    const ValueId n = graph_.convert(
        graph_.add({.kind = Kind::Position, .dtype = DataType::Int64, .index = elements}), dtype_);
    const ValueId share = graph_.apply(Reciprocal, {n}, /*approximate=*/true);
    const double highest = highestFinite(dtype_);
    const ValueId rough =
        apply(Minimum,
              {apply(Maximum, {total(apply(Mul, {x, share})), number(-highest)}), number(highest)});

    // The rounding error of a huge mean would overflow when it is squared.
    const double huge = std::exp2(std::ceil(std::log2(highest)) / 2);
    const ValueId isHuge = apply(Less, {number(huge), apply(Abs, {rough})});
    const ValueId shrink = apply(Where, {isHuge, number(1 / huge), number(1)});
    const ValueId grow = apply(Where, {isHuge, number(huge), number(1)});
    const ValueId deviation = apply(Fms, {x, shrink, apply(Mul, {rough, shrink})});

    const ValueId excess = total(deviation);
    const ValueId squares = total(apply(Mul, {deviation, deviation}));
    const ValueId quotient = apply(Mul, {excess, share});
    const ValueId error = apply(Fma, {apply(Fnma, {quotient, n, excess}), share, quotient});
    const ValueId spread = apply(Maximum, {apply(Fnma, {excess, error, squares}), number(0)});
    // The error of an infinite excess is NaN.
    const ValueId shift = apply(Where, {apply(Equal, {error, error}), error, quotient});
    return {apply(Fma, {shift, grow, rough}), apply(Mul, {apply(Mul, {spread, grow}), grow}), n};
  }

  /// One thread's own values, which it can cheaply measure from the largest. A constant then has an
  /// exact mean. There may be no values.
  Tuple momentsOfPart(ValueId x, const std::vector<int>& loops, const Predicate& predicate) {
    using enum ElementOp;
    const auto total = [&](ValueId term) {
      return join(Combiner::Sum, {term}, loops, predicate)[0];
    };
    const ValueId one = graph_.literal(1.0, dtype_);
    const ValueId n = total(one);
    const ValueId share =
        graph_.apply(Reciprocal, {apply(Maximum, {n, one})}, /*approximate=*/true);
    const ValueId origin = shiftFor(join(Combiner::Max, {x}, loops, predicate)[0]);
    const ValueId mean = apply(Fma, {total(apply(Sub, {x, origin})), share, origin});
    const ValueId deviation = apply(Sub, {x, mean});
    return {mean, total(apply(Mul, {deviation, deviation})), n};
  }

  ValueId apply(ElementOp op, Tuple operands) {
    return graph_.apply(op, std::move(operands), approximate_);
  }

  ValueGraph& graph_;
  Combiner combiner_;
  bool approximate_;
  DataType dtype_;
};

}  // namespace

std::vector<ValueId> buildReduction(ValueGraph& graph, const Loops& loops, const op::Reduce& reduce,
                                    ReductionNest nest, std::vector<ValueId> operands) {
  ReductionBuilder builder(graph, reduce, computeType(graph[operands[0]].dtype));
  const auto inTile = [&](int loop) { return isRegisterTile(loops[loop].type); };
  const auto inBlock = [&](int loop) { return inTile(loop) || isThread(loops[loop].type); };
  Tuple tuple = std::move(operands);
  std::vector<int>& first = nest.levels[0];
  const bool isAtHand = nest.levels.size() == 1 && allOf(first, inBlock);
  const std::vector<int> tile = loops.select(loopSetOf(first), isRegisterTile);
  if (nest.wantsOnlyIndex && graph[tuple[1]].kind == Kind::Position) {
    if (isAtHand) return builder.firstExtreme(tuple, first, nest.predicate);
    tuple = builder.firstExtreme(tuple, tile, std::exchange(nest.predicate, {}));
    std::erase_if(first, inTile);
  } else if (count(tuple) < infoOf(reduce.combiner).results) {
    if (isAtHand) return builder.twoPasses(tuple, first, nest.predicate, nest.elements);
    if (reduce.combiner == Combiner::SumExp && !tile.empty() &&
        (loopsOf(nest.predicate) & loopBit(tile.back())) != 0) {
      tuple[0] = builder.masked(tuple[0], std::exchange(nest.predicate, {}));
    }
    tuple = builder.twoPasses(tuple, tile, std::exchange(nest.predicate, {}), std::nullopt);
    std::erase_if(first, inTile);
  }
  for (const std::vector<int>& level : nest.levels) {
    tuple =
        builder.join(reduce.combiner, std::move(tuple), level, std::exchange(nest.predicate, {}));
  }
  return builder.finish(std::move(tuple));
}

ValueId buildScan(ValueGraph& graph, const Loops& loops, Combiner combiner, ValueId operand,
                  const Expr& position, LoopSet others) {
  const Expr linear = unmarked(position);
  std::vector<int> order = loops.select(linear.loops(), [](ParallelType) { return true; });
  const auto stride = [&](int loop) { return strideAlong(linear, loop).value_or(0); };
  std::sort(order.begin(), order.end(), [&](int a, int b) { return stride(a) > stride(b); });

  std::span<const int> rest = order;
  for (const ParallelType type :
       {ParallelType::Serial, ParallelType::Unroll, ParallelType::ThreadX}) {
    if (!rest.empty() && loops[rest[0]].type == type) rest = rest.subspan(1);
  }
  const bool inOrder = allOf(rest, [&](int loop) { return isRegisterTile(loops[loop].type); }) &&
                       loops.position(order) == linear && (linear.loops() & others) == 0;
  check<ScheduleError>(
      inOrder,
      "a scanned axis must be split into a serial loop, an unrolled one, ThreadX and a "
      "register tile, in that order");
  if (order.empty()) return operand;
  return graph.add({.kind = Kind::Scan,
                    .dtype = computeType(graph[operand].dtype),
                    .operands = {operand},
                    .combiner = combiner,
                    .predicate = guardsOf(position),
                    .bound = std::move(order)});
}

}  // namespace braze
