#include "scheduler/kernel_size.h"

#include <algorithm>
#include <vector>

#include "csrc/analysis/indexer.h"
#include "csrc/base/containers.h"
#include "scheduler/limits.h"

namespace braze {

void Chain::join(const Chain& other) {
  length = std::max(length, other.length);
  indexGrowth = std::max(indexGrowth, other.indexGrowth);
}

Chain Chain::through(const Node& node, const Fusion& fusion) const {
  if (node.is<op::Component>()) return *this;
  int parts = 1;
  if (node.is<op::Reshape>()) {
    for (const ReshapeGroup& group : reshapeGroups(fusion[node.operands[0]].shape(), node.shape()))
      parts = std::max(parts, count(group.to));
  }
  return {length + 1, indexGrowth * parts};
}

bool Chain::fits() const { return length <= kMaxChainInKernel && indexGrowth <= kMaxIndexGrowth; }

int codeSizeOf(const Node& node) {
  const auto* elementwise = node.as<op::Elementwise>();
  if (elementwise == nullptr) return 0;
  const int cost = infoOf(elementwise->op).cost;
  return node.dtype == DataType::Float64 && cost > 3 ? 3 * cost : cost;
}

bool isShortEnough(const Fusion& fusion) {
  std::vector<Chain> chains(fusion.size());
  int code = 0;
  for (TensorId id = 0; id < fusion.size(); ++id) {
    const Node& node = fusion[id];
    if (node.operands.empty()) continue;
    for (const TensorId operand : node.operands) chains[id].join(chains[operand]);
    chains[id] = chains[id].through(node, fusion);
    code += codeSizeOf(node);
    if (!chains[id].fits() || code > kMaxCodeInKernel) return false;
  }
  return true;
}

}  // namespace braze
