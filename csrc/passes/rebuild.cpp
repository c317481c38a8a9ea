#include "csrc/passes/rebuild.h"

#include <utility>
#include <vector>

namespace braze {

Fusion rebuild(const Fusion& fusion, const NodeRewrite& rewrite) {
  std::vector<bool> needed(fusion.size());
  for (const Output& output : fusion.outputs()) needed[output.value] = true;
  for (TensorId id = fusion.size() - 1; id >= 0; --id) {
    if (!needed[id]) continue;
    for (const TensorId operand : fusion[id].operands) needed[operand] = true;
  }

  Fusion result;
  std::vector<TensorId> renamed(fusion.size(), kNoTensor);
  for (TensorId id = 0; id < fusion.size(); ++id) {
    const bool isArgument = fusion[id].is<op::Input>() || fusion[id].is<op::Scalar>();
    if (!isArgument && !needed[id]) continue;
    Node node = fusion[id];
    for (TensorId& operand : node.operands) operand = renamed[operand];
    renamed[id] =
        (isArgument ? result.add(std::move(node)) : rewrite(result, std::move(node), id)).id();
  }
  for (Output output : fusion.outputs()) {
    output.value = renamed[output.value];
    if (output.overwrites != kNoTensor) output.overwrites = renamed[output.overwrites];
    result.add(std::move(output));
  }
  return result;
}

Fusion removeDeadNodes(const Fusion& fusion) {
  return rebuild(fusion,
                 [](Fusion& result, Node node, TensorId) { return result.add(std::move(node)); });
}

}  // namespace braze
