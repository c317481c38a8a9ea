#include "csrc/passes/gradient.h"

#include <algorithm>
#include <map>
#include <utility>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "csrc/ir/match.h"
#include "csrc/ir/primitives.h"
#include "csrc/ops/elementwise.h"
#include "csrc/ops/promotion.h"
#include "csrc/passes/gradient_cut.h"
#include "csrc/passes/gradient_rules.h"
#include "csrc/passes/rounding.h"

namespace braze {
namespace {

/// What one more tensor costs beside its bytes, for its allocation.
constexpr int64_t kBytesPerTensor = 4096;

bool isDense(const TensorLayout& layout) {
  std::vector<int> order =
      filtered(positions(layout.sizes), [&](int axis) { return layout.sizes[axis] != 1; });
  std::ranges::sort(order, {}, [&](int axis) { return layout.strides[axis]; });
  int64_t span = 1;
  return allOf(order, [&](int axis) {
    return layout.strides[axis] == std::exchange(span, span * layout.sizes[axis]);
  });
}

/// The tensors of the forward call that can be saved without a copy.
std::map<TensorId, Saved> existingTensors(const Fusion& fusion) {
  std::map<TensorId, Saved> existing;
  for (const int i : positions(fusion.inputs())) existing[fusion.inputs()[i]] = {true, i};
  for (const Output& output : fusion.outputs()) existing.erase(output.overwrites);
  for (const int i : positions(fusion.outputs())) {
    const Output& output = fusion.outputs()[i];
    if (output.overwrites == kNoTensor) existing.emplace(output.value, Saved{false, i});
  }
  return existing;
}

/// Leaves out the volatile tensors that no derivative reads, by themselves or through a view.
void dropVolatile(std::map<TensorId, Saved>& existing, const Fusion& fusion,
                  const Volatile& mayChange, std::vector<bool> read) {
  for (TensorId id = fusion.size() - 1; id >= 0; --id) {
    if (read[id] && fusion[id].isView()) read[fusion[id].operands[0]] = true;
  }
  std::erase_if(existing, [&](const auto& entry) {
    const auto& [id, saved] = entry;
    const bool isVolatile = saved.isInput
                                ? !mayChange.inputs.empty() && mayChange.inputs[saved.index]
                                : mayChange.outputs;
    return isVolatile && !read[id];
  });
}

/// The tensor of a forward call at `position` among its inputs followed by its outputs.
Saved tensorAt(const Fusion& fusion, int position) {
  const int inputs = count(fusion.inputs());
  return position < inputs ? Saved{true, position} : Saved{false, position - inputs};
}

TensorId idOf(const Fusion& fusion, const Saved& saved) {
  return saved.isInput ? fusion.inputs()[saved.index] : fusion.outputs()[saved.index].value;
}

std::vector<TensorId> chosenTensors(const Fusion& fusion, const std::vector<bool>& chosen) {
  return mapped(filtered(positions(chosen), [&](int i) { return chosen[i]; }),
                [&](int i) { return idOf(fusion, tensorAt(fusion, i)); });
}

void findDependenciesAmongOutputs(TrainingForward& forward, const std::vector<bool>& active) {
  const Fusion& fusion = forward.fusion;
  std::multimap<TensorId, int> outputsOf;
  for (const int i : positions(fusion.outputs())) outputsOf.emplace(fusion.outputs()[i].value, i);
  forward.computedFrom.resize(fusion.outputs().size());
  std::vector<std::vector<int>> nearest(fusion.size());
  for (TensorId id = 0; id < fusion.size(); ++id) {
    if (!active[id]) continue;
    for (const TensorId operand : fusion[id].operands) {
      for (const int output : nearest[operand]) addUnique(nearest[id], output);
    }
    const auto [first, last] = outputsOf.equal_range(id);
    for (auto entry = first; entry != last && !nearest[id].empty(); ++entry) {
      forward.computedFrom[entry->second] = nearest[id];
      forward.followers.push_back(entry->second);
    }
    if (first != last) nearest[id] = {first->second};
  }
}

TensorLayout layoutOf(const Fusion& fusion, const Saved& saved) {
  return saved.isInput ? fusion.inputLayout(saved.index) : fusion.outputLayout(saved.index);
}

/// The backward pass reads a saved tensor, and the forward pass writes it if it did not exist.
std::vector<int64_t> savingCosts(const Fusion& fusion, const std::map<TensorId, Saved>& existing) {
  std::vector<int64_t> costs(fusion.size());
  for (TensorId id = 0; id < fusion.size(); ++id) {
    const Node& node = fusion[id];
    int64_t bytes = sizeOf(node.dtype);
    for (const IterDomain& axis : node.axes()) {
      const bool expanded = axis.type == IterType::Broadcast && node.is<op::Input>();
      if (!expanded || !existing.contains(id)) bytes *= axis.extent.value();
    }
    costs[id] = existing.contains(id) ? bytes + 1 : 2 * bytes + kBytesPerTensor;
  }
  return costs;
}

/// For each shape, the strides of a tensor that the call has, so that saving transposes nothing.
std::map<std::vector<int64_t>, Shape> usualStrides(const Fusion& fusion,
                                                   const std::map<TensorId, Saved>& existing) {
  std::map<std::vector<int64_t>, Shape> strides;
  for (const auto& [id, saved] : existing) {
    const TensorLayout layout = layoutOf(fusion, saved);
    if (isDense(layout)) strides[layout.sizes] = toShape(layout.strides);
  }
  return strides;
}

/// Marks all that the gradients read, without looking behind the nodes for which `stops` holds.
template <class Predicate>
std::vector<bool> nodesRead(const Adjoint& adjoint, Predicate stops) {
  std::vector<bool> read(adjoint.joint.size());
  for (const TensorId gradient : adjoint.gradients) {
    if (gradient != kNoTensor) read[gradient] = true;
  }
  for (TensorId id = adjoint.joint.size() - 1; id >= 0; --id) {
    if (!read[id] || stops(id)) continue;
    for (const TensorId operand : adjoint.joint[id].operands) read[operand] = true;
  }
  return read;
}

/// For each node, whether nothing but sums use it, so that the forward pass never saw its bits.
std::vector<bool> onlySummed(const Fusion& fusion) {
  std::vector<bool> summed(fusion.size(), true);
  for (const Output& output : fusion.outputs()) summed[output.value] = false;
  for (TensorId id = 0; id < fusion.size(); ++id) {
    if (reduces(fusion[id], Combiner::Sum)) continue;
    for (const TensorId operand : fusion[id].operands) summed[operand] = false;
  }
  return summed;
}

/// Appends a settled forward node so that settling the backward pass does not change its bits.
TensorView recompute(Fusion& fusion, Node node, bool isOnlySummed) {
  const DataType dtype = node.dtype;
  if (!node.is<op::Elementwise>() || converts(node) || annotates(node)) {
    return applies(node, ElementOp::Round) ? cast({fusion, node.operands[0]}, dtype)
                                           : prim::checked(fusion, std::move(node));
  }
  if (isHalf(dtype)) node.dtype = DataType::Float32;
  const TensorView value = prim::checked(fusion, std::move(node));
  return cast(isOnlySummed ? value : pin(value), dtype);
}

void addGradientOutputs(Backward& backward, const Fusion& forward,
                        const std::vector<TensorView>& gradients) {
  const std::vector<TensorId>& given = backward.fusion.inputs();
  std::map<std::pair<TensorId, std::vector<int64_t>>, int> outputs;
  for (const int i : positions(gradients)) {
    backward.gradientOf.push_back(gradients[i].defined() ? positionOf(given, gradients[i].id())
                                                         : -1);
    if (!gradients[i].defined() || backward.gradientOf.back() >= 0) continue;
    const TensorLayout primal = layoutOf(forward, tensorAt(forward, i));
    const Shape strides =
        isDense(primal) ? toShape(primal.strides) : contiguousStrides(gradients[i].shape());
    const auto [output, isNew] =
        outputs.emplace(std::pair(gradients[i].id(), valuesOf(strides)), count(outputs));
    if (isNew) backward.fusion.output(gradients[i], strides);
    backward.gradientOf.back() = count(given) + output->second;
  }
}

}  // namespace

TrainingForward prepareForward(const Fusion& fusion, const std::vector<bool>& needsGradient,
                               const Volatile& mayChange) {
  check(needsGradient.size() == fusion.inputs().size(), "the Fusion has {} inputs",
        fusion.inputs().size());
  TrainingForward forward{settleArithmetic(fusion)};
  Fusion& settled = forward.fusion;
  const std::vector<TensorId> targets = chosenTensors(settled, needsGradient);
  const std::vector<bool> active = activeNodes(settled, targets);
  findDependenciesAmongOutputs(forward, active);
  std::vector<std::optional<TensorLayout>> given;
  for (const Output& output : settled.outputs()) {
    check(output.overwrites == kNoTensor || !(active[output.overwrites] || active[output.value]),
          "a write to an input has no gradient");
    forward.differentiable.push_back(active[output.value]);
    given.push_back(active[output.value] ? std::optional(settled.outputLayout(count(given)))
                                         : std::nullopt);
  }

  const Adjoint adjoint = differentiate(settled, given, targets);
  const std::vector<bool> needed =
      nodesRead(adjoint, [&](TensorId id) { return id < settled.size(); });
  std::map<TensorId, Saved> existing = existingTensors(settled);
  auto strides = usualStrides(settled, existing);
  dropVolatile(existing, settled, mayChange, needed);
  for (const TensorId id : cheapestCut(settled, needed, savingCosts(settled, existing))) {
    if (const auto found = existing.find(id); found != existing.end()) {
      forward.saved.push_back(found->second);
      continue;
    }
    forward.saved.push_back({false, count(settled.outputs())});
    forward.differentiable.push_back(adjoint.reached[id]);
    settled.output({settled, id}, strides[settled[id].sizes()]);
  }
  return forward;
}

Backward deriveBackward(const TrainingForward& forward,
                        const std::vector<std::optional<TensorLayout>>& given,
                        const std::vector<bool>& wanted,
                        const std::vector<TensorLayout>& savedLayouts) {
  const Fusion& primal = forward.fusion;
  const Adjoint adjoint = differentiate(primal, given, chosenTensors(primal, wanted));
  const Fusion& joint = adjoint.joint;
  Backward backward;
  std::vector<TensorView> copies(joint.size());
  for (const int i : positions(forward.saved)) {
    const Saved& saved = forward.saved[i];
    const TensorLayout original = layoutOf(primal, saved);
    const TensorLayout& layout = savedLayouts.empty() ? original : savedLayouts[i];
    check(layout.sizes == original.sizes && layout.dtype == original.dtype,
          "a saved tensor has changed its shape or dtype");
    copies[idOf(primal, saved)] = backward.fusion.input(layout);
  }
  for (const TensorId id : std::span(joint.inputs()).subspan(primal.inputs().size())) {
    copies[id] = backward.fusion.add(joint[id]);
  }
  for (const TensorId id : joint.scalars()) copies[id] = backward.fusion.add(joint[id]);

  const std::vector<bool> read =
      nodesRead(adjoint, [&](TensorId id) { return copies[id].defined(); });
  const std::vector<bool> summed = onlySummed(primal);
  for (TensorId id = 0; id < joint.size(); ++id) {
    if (!read[id] || copies[id].defined()) continue;
    Node node = joint[id];
    check<InternalError>(!node.is<op::Input>(),
                         "the backward pass reads an input that is not saved");
    for (TensorId& operand : node.operands) operand = copies[operand].id();
    copies[id] = id < primal.size() ? recompute(backward.fusion, std::move(node), summed[id])
                                    : prim::checked(backward.fusion, std::move(node));
  }
  addGradientOutputs(backward, primal, mapped(positions(wanted), [&](int i) {
                       const TensorId id = adjoint.gradients[idOf(primal, tensorAt(primal, i))];
                       return wanted[i] && id != kNoTensor ? copies[id] : TensorView();
                     }));
  return backward;
}

}  // namespace braze
