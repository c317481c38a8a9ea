#include "scheduler/extract.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "csrc/base/containers.h"

namespace braze {

Extractor::Extractor(const RootedFusion& rooted)
    : rooted_(rooted), fusion_(rooted.fusion), order_(fusion_), readers_(fusion_.size()) {
  for (int root = 0; root < count(rooted.roots); ++root) {
    for (const TensorId source : rooted.roots[root].sources) readers_[source].push_back(root);
  }
}

Home Extractor::homeOf(TensorId tensor) const {
  const Node& node = fusion_[tensor];
  if (const auto* input = node.as<op::Input>())
    return {tensor, 0, {node.dtype, node.sizes(), valuesOf(input->strides), input->alignment}};
  if (const int output = rooted_.outputOf[tensor]; output >= 0)
    return {tensor, 0, fusion_.outputLayout(output)};
  const auto piece = rooted_.pieces.find(tensor);
  if (piece == rooted_.pieces.end())
    return {tensor, 0, {node.dtype, node.sizes(), denseStrides(node.sizes(), order_.axes(tensor))}};

  const auto [join, start] = piece->second;
  Home home = homeOf(join);
  home.byteOffset =
      start * home.layout.strides[std::get<op::Concat>(fusion_[join].op).axis] * sizeOf(node.dtype);
  home.layout.sizes = node.sizes();
  home.layout.alignment = static_cast<int>(std::gcd(home.byteOffset, home.layout.alignment));
  return home;
}

Extract Extractor::extract(const std::vector<int>& roots) const {
  const auto isInside = [&](int root) {
    return std::binary_search(roots.begin(), roots.end(), root);
  };
  const auto isLoaded = [&](TensorId id) {
    return fusion_[id].is<op::Input>() ||
           (rooted_.rootOf[id] >= 0 && !isInside(rooted_.rootOf[id]));
  };
  const auto overwritten = [&](TensorId id) {
    return rooted_.outputOf[id] < 0 ? kNoTensor
                                    : fusion_.outputs()[rooted_.outputOf[id]].overwrites;
  };

  Extract result;
  std::vector<TensorId> pending;
  for (const int root : roots) {
    for (const TensorId id : rooted_.roots[root].tensors) {
      if (rooted_.outputOf[id] < 0 && allOf(readers_[id], isInside)) continue;
      result.outputs.push_back(id);
      pending.push_back(id);
      if (overwritten(id) != kNoTensor) pending.push_back(overwritten(id));
    }
  }
  std::map<TensorId, TensorId> renamed;
  while (!pending.empty()) {
    const TensorId id = pending.back();
    pending.pop_back();
    if (renamed.emplace(id, kNoTensor).second && !isLoaded(id))
      append(pending, fusion_[id].operands);
  }

  for (auto& [id, local] : renamed) {
    local = result.fusion.size();
    if (isLoaded(id)) {
      result.inputs.push_back(id);
      result.fusion.input(homeOf(id).layout);
      continue;
    }
    Node node = fusion_[id];
    if (node.is<op::Scalar>()) result.scalars.push_back(positionOf(fusion_.scalars(), id));
    for (TensorId& operand : node.operands) operand = renamed[operand];
    result.fusion.add(std::move(node));
  }
  for (const TensorId id : result.outputs) {
    const TensorLayout layout = homeOf(id).layout;
    const TensorId input = overwritten(id);
    result.fusion.add(Output{renamed[id], toShape(layout.strides), layout.alignment,
                             input == kNoTensor ? input : renamed[input]});
  }
  return result;
}

}  // namespace braze
