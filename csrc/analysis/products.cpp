#include "csrc/analysis/products.h"

#include "csrc/ir/match.h"

namespace braze {

std::optional<MatrixProduct> matchProduct(const Fusion& fusion, TensorId id) {
  const Node& sum = fusion[id];
  if (!reduces(sum, Combiner::Sum)) return std::nullopt;
  const Node& terms = fusion[sum.operands[0]];
  const std::vector<int> reduced = combinedAxes(sum);
  if (!applies(terms, ElementOp::Mul) || terms.dtype != sum.dtype || reduced.size() != 1)
    return std::nullopt;
  if (anyOf(terms.operands, [&](TensorId factor) { return fusion[factor].rank() == 0; }))
    return std::nullopt;

  MatrixProduct product{id, {terms.operands[0], terms.operands[1]}, {-1, -1}, reduced[0]};
  const auto varies = [&](int side, int axis) {
    const IterDomain domain = fusion[product.factors[side]].axes()[axis];
    return domain.type == IterType::Iteration && domain.extent != 1;
  };
  for (const int side : {0, 1}) {
    if (!varies(side, product.depthAxis)) return std::nullopt;
    for (int axis = 0; axis < terms.rank(); ++axis) {
      if (varies(side, axis) && !varies(1 - side, axis)) product.freeAxes[side] = axis;
    }
  }
  if (product.freeAxes[0] < 0 && product.freeAxes[1] < 0) return std::nullopt;
  return product;
}

bool suitsTensorCores(const Fusion& fusion, const MatrixProduct& product) {
  const DataType dtype = fusion[product.factors[0]].dtype;
  return !contains(product.freeAxes, -1) && fusion[product.factors[1]].dtype == dtype &&
         (dtype == DataType::Float16 || dtype == DataType::BFloat16);
}

TensorId viewedTensor(const Fusion& fusion, TensorId id) {
  const auto keepsValues = [&](const Node& node) {
    return node.isView() ||
           (applies(node, ElementOp::Cast) && fusion[node.operands[0]].dtype == node.dtype);
  };
  while (keepsValues(fusion[id])) id = fusion[id].operands[0];
  return id;
}

}  // namespace braze
