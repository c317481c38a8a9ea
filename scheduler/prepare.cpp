#include "scheduler/prepare.h"

#include <optional>
#include <unordered_map>
#include <utility>

#include "csrc/analysis/memory_order.h"
#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "csrc/ir/match.h"
#include "csrc/ir/primitives.h"
#include "csrc/ops/elementwise.h"
#include "csrc/ops/reductions.h"
#include "csrc/passes/rebuild.h"
#include "csrc/passes/rounding.h"
#include "csrc/passes/simplify.h"

namespace braze {
namespace {

/// A run of memory this long is read efficiently by itself.
constexpr int64_t kLongRun = 64;
constexpr int64_t kManyRows = 256;
constexpr int64_t kScanChunk = 2048;

/// The Max that `sum` shifts its exponentials by, if it is a sum of that form.
std::optional<TensorId> shiftOf(const Fusion& fusion, const Node& sum) {
  if (!reduces(sum, Combiner::Sum) || !applies(fusion[sum.operands[0]], ElementOp::Exp))
    return std::nullopt;
  const Node& exponential = fusion[sum.operands[0]];
  const Node& difference = fusion[exponential.operands[0]];
  if (!applies(difference, ElementOp::Sub) || exponential.dtype != sum.dtype ||
      difference.dtype != sum.dtype)
    return std::nullopt;
  const Node& spread = fusion[difference.operands[1]];
  const auto* broadcast = spread.as<op::Broadcast>();
  if (broadcast == nullptr) return std::nullopt;
  const Node& max = fusion[spread.operands[0]];
  const Axes added =
      filtered(positions(broadcast->source), [&](int axis) { return broadcast->source[axis] < 0; });
  const bool matches = reduces(max, Combiner::Max) && max.operands[0] == difference.operands[0] &&
                       max.logical == sum.logical && added == combinedAxes(sum);
  return matches ? std::optional(spread.operands[0]) : std::nullopt;
}

/// The innermost reduced axes in memory, if they are short and a kept axis parts them from many
/// rows.
Axes shortInnerRun(const Node& reduction, std::vector<int> order) {
  std::erase_if(order, [&](int axis) { return reduction.logical[axis].extent == 1; });
  Axes run;
  int64_t elements = 1;
  for (; !order.empty() && reduction.logical[order.back()].type == IterType::Reduction;
       order.pop_back()) {
    run.push_back(order.back());
    elements *= reduction.logical[order.back()].extent.value();
  }
  const bool pays = elements < kLongRun && reduction.reducedElements() >= kManyRows * elements;
  return pays ? run : Axes{};
}

/// The results of `combiner` over `axes`, from its results over the other axes.
std::vector<TensorView> joinParts(Combiner combiner, const std::vector<TensorView>& parts,
                                  const Axes& axes) {
  if (combiner != Combiner::Moments) return prim::reduce(combiner, parts, axes);
  const std::vector<TensorView> means = prim::reduce(combiner, {parts[0]}, axes);
  const TensorView each = mean(parts[2], axes);
  return {means[0], sum(parts[1], axes) + each * means[1], each * means[2]};
}

TensorView scanInChunks(TensorView x, const op::Scan& scan, DataType dtype) {
  const int axis = scan.axis;
  const int64_t length = x.size(axis).value();
  const int64_t chunks = ceilDiv(length, kScanChunk);
  const DataType wide = computeType(dtype);
  const TensorView identity = prim::constant(x.fusion(), identityOf(scan.combiner, wide)[0], wide);
  const TensorView padded = prim::pad(x, axis, 0, chunks * kScanChunk - length, identity);
  Shape shape = x.shape();
  shape[axis] = kScanChunk;
  shape.insert(shape.begin() + axis, chunks);
  const TensorView chunked = reshape(padded, shape);

  const TensorView totals = prim::reduce(scan.combiner, {chunked}, {axis + 1})[0];
  const TensorView earlier =
      prim::pad(prim::slice(totals, axis, 0, chunks - 1), axis, 1, 0, identity);
  const TensorView starts = unsqueeze(prim::scan(scan.combiner, earlier, axis, wide), {axis + 1});
  const TensorView within = prim::scan(scan.combiner, chunked, axis + 1, wide);
  const TensorView joined = prim::elementwise(ElementOp::Add, {starts, within}, dtype);
  return prim::slice(reshape(joined, padded.shape()), axis, 0, length);
}

/// Makes one online reduction of `m = max(x)` and `sum(exp(x - m))`.
Fusion joinSumsOfExponentials(const Fusion& fusion) {
  std::unordered_map<TensorId, TensorId> sumOf;
  for (TensorId id = 0; id < fusion.size(); ++id) {
    if (const auto max = shiftOf(fusion, fusion[id])) sumOf.emplace(*max, id);
  }
  std::unordered_map<TensorId, TensorView> sums;
  return rebuild(fusion, [&](Fusion& result, Node node, TensorId original) {
    if (const auto sum = sums.find(original); sum != sums.end()) return sum->second;
    const auto sum = sumOf.find(original);
    if (sum == sumOf.end()) return result.add(std::move(node));
    node.op =
        op::Reduce{Combiner::SumExp, std::get<op::Reduce>(fusion[sum->second].op).approximate};
    const TensorView max = result.add(std::move(node));
    sums[sum->second] = prim::checked(result, {op::Component{1}, max.dtype(), {}, {max.id()}});
    return max;
  });
}

/// Where a reduction takes a short run of memory from each of many rows, as a group norm in
/// channels-last does, reduces over the rows first, with whole vectors, and then over the run.
Fusion splitInterleavedReductions(const Fusion& fusion) {
  const MemoryOrder order(fusion);
  std::unordered_map<TensorId, std::vector<TensorView>> results;
  return rebuild(fusion, [&](Fusion& result, Node node, TensorId original) {
    if (const auto* component = node.as<op::Component>()) {
      const auto split = results.find(fusion[original].operands[0]);
      if (split != results.end()) return split->second[component->result];
    }
    const auto* reduce = node.as<op::Reduce>();
    if (reduce == nullptr || reduce->combiner == Combiner::SumExp)
      return result.add(std::move(node));
    const Axes run = shortInnerRun(node, order.axes(fusion[original].operands[0]));
    if (run.empty()) return result.add(std::move(node));

    const Axes rows = filtered(combinedAxes(node), [&](int axis) { return !contains(run, axis); });
    const auto operands =
        mapped(node.operands, [&](TensorId id) { return TensorView(result, id); });
    const Axes remaining = mapped(run, [&](int axis) {
      return axis - count(filtered(rows, [&](int row) { return row < axis; }));
    });
    results[original] =
        joinParts(reduce->combiner, prim::reduce(reduce->combiner, operands, rows), remaining);
    return results[original][0];
  });
}

/// Cuts a few long scans into many short ones, each of which starts from the totals before it.
Fusion splitLongScans(const Fusion& fusion) {
  return rebuild(fusion, [](Fusion& result, Node node, TensorId /*original*/) {
    const auto* scan = node.as<op::Scan>();
    const int64_t length = scan != nullptr ? node.logical[scan->axis].extent.value() : 0;
    // The product of one chunk may overflow where no running product does, so only sums are cut.
    const bool pays = length >= 16 * kScanChunk && scan->combiner == Combiner::Sum &&
                      node.elements() < kManyRows * length;
    return pays ? scanInChunks({result, node.operands[0]}, *scan, node.dtype)
                : result.add(std::move(node));
  });
}

}  // namespace

Fusion prepareForScheduling(const Fusion& concrete) {
  Fusion fusion = simplify(settleRounding(concrete));
  for (const auto rewrite : {joinSumsOfExponentials, splitInterleavedReductions, splitLongScans}) {
    fusion = rewrite(fusion);
  }
  return removeDeadNodes(fusion);
}

}  // namespace braze
