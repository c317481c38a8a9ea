#include "scheduler/padded_sums.h"

#include <utility>

#include "csrc/analysis/products.h"
#include "csrc/ir/match.h"
#include "csrc/ir/primitives.h"
#include "csrc/passes/rebuild.h"

namespace braze {
namespace {

constexpr int kMaxDepth = 6;
/// A slice may leave out one position in so many.
constexpr int64_t kLeastKept = 4;

/// The length that `axis` has before a slice that `id` is computed from; 0 if there is none.
int64_t lengthBeforeSlice(const Fusion& fusion, TensorId id, int axis, int depth) {
  const Node& node = fusion[id];
  const auto* slice = node.as<op::Slice>();
  if (slice != nullptr && slice->axis == axis)
    return slice->step == 1 ? fusion[node.operands[0]].sizes()[axis] : 0;
  if (depth == 0 || (slice == nullptr && !node.is<op::Elementwise>())) return 0;
  for (const TensorId operand : node.operands) {
    if (fusion[operand].rank() != node.rank() || fusion[operand].elements() < node.elements())
      continue;
    if (const int64_t length = lengthBeforeSlice(fusion, operand, axis, depth - 1)) return length;
  }
  return 0;
}

}  // namespace

Fusion padSumsOverSlices(const Fusion& fusion) {
  return rebuild(fusion, [&](Fusion& result, Node node, TensorId original) {
    if (!reduces(node, Combiner::Sum) || matchProduct(fusion, original))
      return result.add(std::move(node));
    TensorView terms(result, node.operands[0]);
    for (const int axis : combinedAxes(node)) {
      const int64_t whole =
          lengthBeforeSlice(fusion, fusion[original].operands[0], axis, kMaxDepth);
      const int64_t missing = whole - terms.size(axis).value();
      if (missing <= 0 || missing * kLeastKept > whole) continue;
      terms = prim::pad(terms, axis, 0, missing, prim::constant(result, 0.0, terms.dtype()));
      node.logical[axis].extent = whole;
    }
    node.operands[0] = terms.id();
    return result.add(std::move(node));
  });
}

}  // namespace braze
