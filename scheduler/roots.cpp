#include "scheduler/roots.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "csrc/analysis/products.h"
#include "csrc/base/containers.h"
#include "csrc/ir/primitives.h"
#include "csrc/passes/rebuild.h"
#include "scheduler/kernel_size.h"
#include "scheduler/limits.h"
#include "scheduler/stored_pieces.h"

namespace braze {
namespace {

/// Recomputing this many instructions costs about as much as a store and a load.
constexpr int kWorthStoring = 40;
/// So many instructions for each row slow a kernel that sums all rows in one block.
constexpr int kWorthSpreading = 16;
constexpr TensorId kManyRoots = -2;

/// What computing one element of a value takes, as far back as the roots.
struct Cone {
  int values = 0;
  int loads = 0;
  int instructions = 0;
  int code = 0;
  double loadedBytes = 0;
  bool followsReduction = false;
  bool finishesReduction = false;  ///< it follows one that has as many results as it has elements

  /// With room to spare for merging it with others.
  [[nodiscard]] bool fits() const {
    return values * 3 / 2 < kMaxValuesInKernel && loads * 3 / 2 < kMaxAccessesInKernel &&
           code * 3 / 2 < kMaxCodeInKernel;
  }
};

TensorView storedCopy(TensorView x, DataType dtype) {
  return prim::elementwise(ElementOp::Cast, {x}, dtype);
}

class RootFinder {
 public:
  explicit RootFinder(const Fusion& fusion) { addCopies(fusion); }

  RootedFusion run() && {
    for (TensorId id = 0; id < fusion_.size(); ++id) {
      const Node& node = fusion_[id];
      if (node.is<op::Reduce>() || node.is<op::Component>() || node.is<op::Scan>())
        isRoot_[id] = true;
      markFactors(id);
    }
    cutLongChains();
    findOwners();
    for (TensorId id = 0; id < fusion_.size(); ++id) weigh(id);
    collectRoots();
    return std::move(result_);
  }

 private:
  void addCopies(const Fusion& given) {
    std::vector<const Output*> freshOutputOf(given.size());
    for (const Output& output : given.outputs()) {
      if (output.overwrites == kNoTensor && freshOutputOf[output.value] == nullptr)
        freshOutputOf[output.value] = &output;
    }
    std::vector<TensorId> roots;
    const Fusion joined = rebuild(given, [&](Fusion& result, Node node, TensorId original) {
      if (!storesPieces(given, original, freshOutputOf[original]))
        return result.add(std::move(node));
      const TensorId join = result.size() + count(node.operands);
      int64_t start = 0;
      for (TensorId& piece : node.operands) {
        piece = storedCopy({result, piece}, node.dtype).id();
        result_.pieces[piece] = {join, start};
        start += result[piece].sizes()[std::get<op::Concat>(node.op).axis];
      }
      append(roots, node.operands);
      roots.push_back(join);
      return result.add(std::move(node));
    });

    for (TensorId id = 0; id < joined.size(); ++id) fusion_.add(joined[id]);
    std::unordered_set<TensorId> stored;
    std::vector<Output> outputs = joined.outputs();
    for (Output& output : outputs) {
      const Node node = fusion_[output.value];
      const bool isFresh = output.overwrites == kNoTensor;
      if (node.operands.empty() || (isFresh && !stored.insert(output.value).second))
        output.value = storedCopy({fusion_, output.value}, node.dtype).id();
      if (node.elements() > 0) roots.push_back(output.value);
    }
    for (Output& output : outputs) {
      if (output.overwrites != kNoTensor)
        output.value = storedCopy({fusion_, output.value}, fusion_[output.value].dtype).id();
      if (fusion_[output.value].elements() > 0) roots.push_back(output.value);
      fusion_.add(output);
    }
    isRoot_.resize(fusion_.size());
    for (const TensorId root : roots) isRoot_[root] = true;
  }

  /// Tensor cores take their factors from memory.
  void markFactors(TensorId id) {
    const std::optional<MatrixProduct> product = matchProduct(fusion_, id);
    if (!product || !suitsTensorCores(fusion_, *product)) return;
    for (const TensorId factor : product->factors) {
      const TensorId source = viewedTensor(fusion_, factor);
      if (!fusion_[source].operands.empty()) isRoot_[source] = true;
    }
  }

  void cutLongChains() {
    std::vector<Chain> chains(fusion_.size());
    for (TensorId id = 0; id < fusion_.size(); ++id) {
      const Node& node = fusion_[id];
      for (const TensorId operand : node.operands) {
        if (!chains[operand].through(node, fusion_).fits()) isRoot_[operand] = true;
        if (!isRoot_[operand]) chains[id].join(chains[operand]);
      }
      if (!node.operands.empty()) chains[id] = chains[id].through(node, fusion_);
    }
  }

  /// Finds, for each value, the one root that needs it, and how many elements its largest user has.
  void findOwners() {
    owner_.assign(fusion_.size(), kNoTensor);
    largestUser_.assign(fusion_.size(), 0);
    for (TensorId id = fusion_.size() - 1; id >= 0; --id) {
      const Node& node = fusion_[id];
      const TensorId owner = isRoot_[id] ? id : owner_[id];
      if (owner == kNoTensor) continue;
      for (const TensorId operand : node.operands) {
        owner_[operand] =
            owner_[operand] == kNoTensor || owner_[operand] == owner ? owner : kManyRoots;
        largestUser_[operand] = std::max(
            {largestUser_[operand], node.elements(), node.isView() ? largestUser_[id] : 0});
      }
    }
  }

  [[nodiscard]] bool isLoaded(TensorId id) const {
    return isRoot_[id] || fusion_[id].is<op::Input>();
  }

  /// A value counts once for each path of index maps that leads to it. Stops when it is too large.
  [[nodiscard]] Cone coneOf(TensorId top) const {
    Cone cone;
    std::unordered_set<size_t> seen;
    std::vector<std::pair<TensorId, size_t>> pending = {{top, 0}};
    while (!pending.empty() && cone.fits()) {
      const auto [id, path] = pending.back();
      pending.pop_back();
      if (!seen.insert(mixHash(mixHash(0, path), id)).second) continue;
      const Node& node = fusion_[id];
      ++cone.values;
      if (id != top && isLoaded(id)) {
        ++cone.loads;
        cone.loadedBytes += static_cast<double>(std::min(node.elements(), fusion_[top].elements()) *
                                                sizeOf(node.dtype));
        const bool isReduced = node.is<op::Reduce>() || node.is<op::Component>();
        cone.followsReduction |= isReduced;
        cone.finishesReduction |= isReduced && node.elements() == fusion_[top].elements();
        continue;
      }
      if (const auto* elementwise = node.as<op::Elementwise>())
        cone.instructions += infoOf(elementwise->op).cost;
      cone.code += codeSizeOf(node);
      for (int i = 0; i < count(node.operands); ++i) {
        pending.emplace_back(node.operands[i],
                             node.is<op::Elementwise>() ? path : mixHash(mixHash(path + 1, id), i));
      }
    }
    return cone;
  }

  void weigh(TensorId id) {
    const Node& node = fusion_[id];
    bounds_.push_back(
        {.values = 1, .loads = node.is<op::Input>() ? 1 : 0, .code = codeSizeOf(node)});
    if (node.operands.empty() || (owner_[id] == kNoTensor && !isRoot_[id]) || isJoin(id)) return;
    for (const TensorId operand : node.operands) {
      bounds_[id].values += isRoot_[operand] ? 1 : bounds_[operand].values;
      bounds_[id].loads += isRoot_[operand] ? 1 : bounds_[operand].loads;
      bounds_[id].code += isRoot_[operand] ? 0 : bounds_[operand].code;
    }
    const bool isSpread = largestUser_[id] > node.elements();
    const bool isReducedAgain = owner_[id] >= 0 && fusion_[owner_[id]].is<op::Reduce>() &&
                                fusion_[owner_[id]].operands[0] == id;
    const bool isShared = isSpread || owner_[id] == kManyRoots;
    const bool mayPay = !isRoot_[id] && !node.isView() && (isShared || isReducedAgain);
    if (bounds_[id].fits() && !mayPay) return;

    Cone& cone = bounds_[id] = coneOf(id);
    while (!cone.fits()) {
      const auto weight = [&](TensorId operand) {
        return isLoaded(operand) ? 0 : bounds_[operand].values;
      };
      isRoot_[*std::max_element(node.operands.begin(), node.operands.end(),
                                [&](TensorId a, TensorId b) { return weight(a) < weight(b); })] =
          true;
      cone = coneOf(id);
    }
    const auto ownBytes = static_cast<double>(node.elements() * sizeOf(node.dtype));
    const bool pays = cone.instructions >= kWorthStoring ||
                      (isSpread ? cone.followsReduction : cone.loadedBytes > 2 * ownBytes);
    // The last sum of a loss has few threads, so the kernel before it should prepare its terms.
    const bool finishesRows =
        cone.finishesReduction && (cone.instructions >= kWorthSpreading || pays);
    if (mayPay && (isShared ? pays : finishesRows)) isRoot_[id] = true;
  }

  [[nodiscard]] bool isJoin(TensorId id) const {
    return fusion_[id].is<op::Concat>() && result_.pieces.contains(fusion_[id].operands[0]);
  }

  [[nodiscard]] std::vector<TensorId> sourcesOf(TensorId root) const {
    std::vector<TensorId> sources;
    std::unordered_set<TensorId> seen;
    std::vector<TensorId> pending = fusion_[root].operands;
    while (!pending.empty()) {
      const TensorId id = pending.back();
      pending.pop_back();
      if (!seen.insert(id).second) continue;
      if (isLoaded(id)) {
        sources.push_back(id);
      } else {
        append(pending, fusion_[id].operands);
      }
    }
    return sources;
  }

  void collectRoots() {
    result_.rootOf.assign(fusion_.size(), -1);
    result_.outputOf.assign(fusion_.size(), -1);
    for (int i = 0; i < count(fusion_.outputs()); ++i)
      result_.outputOf[fusion_.outputs()[i].value] = i;
    for (TensorId id = 0; id < fusion_.size(); ++id) {
      const bool isNeeded = owner_[id] != kNoTensor || result_.outputOf[id] >= 0;
      if (!isRoot_[id] || !isNeeded || fusion_[id].elements() == 0) continue;
      if (fusion_[id].is<op::Component>()) {
        result_.rootOf[id] = result_.rootOf[fusion_[id].operands[0]];
        result_.roots[result_.rootOf[id]].tensors.push_back(id);
      } else {
        result_.rootOf[id] = count(result_.roots);
        result_.roots.push_back({{id}, sourcesOf(id), isJoin(id)});
      }
    }
  }

  RootedFusion result_;
  Fusion& fusion_ = result_.fusion;
  std::vector<bool> isRoot_;
  std::vector<TensorId> owner_;
  std::vector<int64_t> largestUser_;
  std::vector<Cone> bounds_;  ///< never less than each value's Cone
};

}  // namespace

RootedFusion findRoots(const Fusion& fusion) { return RootFinder(fusion).run(); }

}  // namespace braze
