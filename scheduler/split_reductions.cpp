#include "scheduler/split_reductions.h"

#include <numeric>
#include <unordered_map>
#include <utility>

#include "csrc/analysis/memory_order.h"
#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "csrc/ir/match.h"
#include "csrc/ir/primitives.h"
#include "csrc/ops/elementwise.h"
#include "csrc/ops/normalization.h"
#include "csrc/ops/reductions.h"
#include "csrc/passes/rebuild.h"

namespace braze {
namespace {

/// A run of memory this long is read efficiently by itself.
constexpr int64_t kLongRun = 64;
constexpr int64_t kManyRows = 256;
constexpr int64_t kEnoughBlocks = 512;
/// Up to half as many again are taken, which is two for each multiprocessor.
constexpr int64_t kEnoughSlabs = 176;
constexpr int64_t kResultsPerBlock = 64;
constexpr int64_t kLeastChunk = 4096;
/// Of each partial result, so that those are few beside the input.
constexpr int64_t kLeastTerms = 16;
constexpr int64_t kLongRow = 4096;
constexpr int64_t kLeastStrip = 512;
constexpr int64_t kScanChunk = 2048;

/// A reduction as two: first over the axes that are not in `later`, after one axis is cut in two.
struct Stages {
  Axes later;
  int cutAxis = -1;
  int64_t pieces = 1;  ///< the outer part of that axis, which is reduced later
};

/// Where a reduction takes a short run of memory from each of many rows, as a group norm in
/// channels-last does, the rows are reduced first, with whole vectors. `order` loses the run.
Stages withShortRunLater(const Node& reduction, std::vector<int>& order) {
  Axes run;
  int64_t elements = 1;
  for (auto axis = order.rbegin();
       axis != order.rend() && reduction.logical[*axis].type == IterType::Reduction; ++axis) {
    run.push_back(*axis);
    elements *= reduction.logical[*axis].extent.value();
  }
  if (elements >= kLongRun || reduction.reducedElements() < kManyRows * elements) return {};
  order.resize(order.size() - run.size());
  return {run};
}

/// The most pieces, up to `most`, that an axis falls into. Those of the innermost stay aligned.
int64_t piecesOf(int64_t extent, bool isInnermost, int64_t most) {
  const int64_t units = extent / (isInnermost ? std::gcd(extent, kMaxAlignment) : 1);
  int64_t pieces = std::min(most, units);
  while (units % pieces != 0) --pieces;
  return pieces;
}

/// Cuts a long reduction along memory where the Fusion has one across it too. A kernel can then
/// take both in one pass, with blocks that each keep to a strip of the columns.
Stages inStrips(const Fusion& fusion, const Node& reduction, const std::vector<int>& order) {
  if (order.empty() || combinedAxes(reduction) != Axes{order.back()}) return {};
  const int axis = order.back();
  const int64_t length = reduction.logical[axis].extent.value();
  bool isCrossed = false;
  for (TensorId id = 0; id < fusion.size() && length >= kLongRow; ++id) {
    const Node& other = fusion[id];
    isCrossed |= other.is<op::Reduce>() && !contains(combinedAxes(other), axis) &&
                 fusion[other.operands[0]].shape() == fusion[reduction.operands[0]].shape();
  }
  const int64_t pieces = isCrossed ? piecesOf(length, true, length / kLeastStrip) : 1;
  return pieces > 1 ? Stages{{}, axis, pieces} : Stages{};
}

/// Leaves the outermost reduced axes for later, until there is work for enough blocks.
Stages inChunks(const Node& reduction, const std::vector<int>& order, LongReductions form,
                Stages stages) {
  const auto extentOf = [&](int axis) { return reduction.logical[axis].extent.value(); };
  const int64_t results = reduction.elements() * product(mapped(stages.later, extentOf));
  const bool isOuter =
      !order.empty() && reduction.logical[order.back()].type != IterType::Reduction;
  const bool inSlabs = isOuter && form == LongReductions::InSlabs;
  const int64_t resultsPerBlock = inSlabs ? extentOf(order.back()) : kResultsPerBlock;
  const int64_t blocks = isOuter ? ceilDiv(results, resultsPerBlock) : results;
  const int64_t terms = reduction.elements() * reduction.reducedElements();
  const int64_t enough = std::min(inSlabs ? kEnoughSlabs : kEnoughBlocks, terms / kLeastChunk);
  int64_t wanted = std::min(enough / blocks, terms / results / kLeastTerms);
  if (wanted < 4) return stages;
  for (const int axis : order) {
    if (reduction.logical[axis].type != IterType::Reduction || wanted < 2) continue;
    const int64_t pieces = piecesOf(extentOf(axis), axis == order.back(), wanted * 3 / 2);
    if (pieces < extentOf(axis))
      return pieces * 3 < wanted ? stages : Stages{stages.later, axis, pieces};
    stages.later.push_back(axis);
    wanted /= pieces;
  }
  return stages;
}

/// The results of `combiner` over `axes`, from its results over the other axes.
std::vector<TensorView> joinParts(Combiner combiner, const std::vector<TensorView>& parts,
                                  const Axes& axes) {
  if (combiner != Combiner::Moments) return prim::reduce(combiner, parts, axes);
  const std::vector<TensorView> means = prim::reduce(combiner, {parts[0]}, axes);
  const TensorView each = mean(parts[2], axes);
  return {means[0], sum(parts[1], axes) + each * means[1], each * means[2]};
}

/// Chunks that fill the axis exactly save a kernel that cuts the result to its length.
int64_t scanChunkFor(int64_t length) {
  int64_t best = kScanChunk;
  for (int64_t chunk = kScanChunk / 4; chunk <= 2 * kScanChunk; ++chunk) {
    const bool isBetter =
        length % best != 0 || std::gcd(chunk, kMaxAlignment) > std::gcd(best, kMaxAlignment);
    if (length % chunk == 0 && isBetter) best = chunk;
  }
  return best;
}

TensorView scanInChunks(TensorView x, const op::Scan& scan, DataType dtype) {
  const int axis = scan.axis;
  const int64_t length = x.size(axis).value();
  const int64_t chunk = scanChunkFor(length);
  const int64_t chunks = ceilDiv(length, chunk);
  const DataType wide = computeType(dtype);
  const TensorView identity = prim::constant(x.fusion(), identityOf(scan.combiner, wide)[0], wide);
  const TensorView padded = pad(x, axis, 0, chunks * chunk - length, identity);
  Shape shape = x.shape();
  shape[axis] = chunk;
  shape.insert(shape.begin() + axis, chunks);
  const TensorView chunked = reshape(padded, shape);

  const TensorView totals = prim::reduce(scan.combiner, {chunked}, {axis + 1})[0];
  const TensorView earlier =
      prim::pad(prim::slice(totals, axis, 0, chunks - 1), axis, 1, 0, identity);
  const TensorView starts = unsqueeze(prim::scan(scan.combiner, earlier, axis, wide), {axis + 1});
  const TensorView within = prim::scan(scan.combiner, chunked, axis + 1, wide);
  const TensorView joined = prim::elementwise(ElementOp::Add, {starts, within}, dtype);
  return narrow(reshape(joined, padded.shape()), axis, 0, length);
}

std::vector<TensorView> reduceInStages(Fusion& fusion, const Node& node, const Stages& stages) {
  std::vector<TensorView> operands =
      mapped(node.operands, [&](TensorId id) { return TensorView(fusion, id); });
  Axes first =
      filtered(combinedAxes(node), [&](int axis) { return !contains(stages.later, axis); });
  Axes later = stages.later;
  if (stages.cutAxis >= 0) {
    for (TensorView& operand : operands)
      operand = splitChannels(operand, stages.cutAxis, stages.pieces);
    for (Axes* axes : {&first, &later}) {
      for (int& axis : *axes) axis += axis >= stages.cutAxis ? 1 : 0;
    }
    later.push_back(stages.cutAxis);
  }
  for (int& axis : later) axis = axisWithout(first, axis);

  const Combiner combiner = std::get<op::Reduce>(node.op).combiner;
  return joinParts(combiner, prim::reduce(combiner, operands, first), later);
}

Fusion splitEachReduction(const Fusion& fusion, LongReductions form) {
  const MemoryOrder memory(fusion);
  std::unordered_map<TensorId, std::vector<TensorView>> results;
  return rebuild(fusion, [&](Fusion& result, Node node, TensorId original) {
    if (const auto* component = node.as<op::Component>()) {
      const auto split = results.find(fusion[original].operands[0]);
      if (split != results.end()) return split->second[component->result];
    }
    const auto* reduce = node.as<op::Reduce>();
    if (reduce == nullptr || sumsExponentials(reduce->combiner) || node.elements() == 0)
      return result.add(std::move(node));
    std::vector<int> order = filtered(memory.axes(fusion[original].operands[0]),
                                      [&](int axis) { return node.logical[axis].extent != 1; });
    Stages stages = withShortRunLater(node, order);
    if (form == LongReductions::InChunks || form == LongReductions::InSlabs)
      stages = inChunks(node, order, form, stages);
    if (form == LongReductions::InStrips && stages.later.empty())
      stages = inStrips(fusion, fusion[original], order);
    if (stages.later.empty() && stages.cutAxis < 0) return result.add(std::move(node));
    return (results[original] = reduceInStages(result, node, stages))[0];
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

Fusion splitReductions(const Fusion& fusion, LongReductions form) {
  return removeDeadNodes(splitLongScans(splitEachReduction(fusion, form)));
}

}  // namespace braze
