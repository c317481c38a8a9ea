#include "scheduler/stored_pieces.h"

#include <span>
#include <utility>

#include "csrc/base/containers.h"
#include "csrc/ir/match.h"
#include "csrc/ir/primitives.h"
#include "csrc/passes/rebuild.h"
#include "scheduler/device_description.h"

namespace braze {
namespace {

/// A concatenation that is computed in place evaluates every piece for every element.
constexpr int kMaxInlinePieces = 6;

/// Whether `node` is an input whose slices at most change places, as in a roll. In place that costs
/// only a choice between loads, and the result keeps the shape that other work has.
bool isRotatedInput(const Fusion& fusion, const Node& node) {
  if (node.isView() || converts(node)) return isRotatedInput(fusion, fusion[node.operands[0]]);
  if (!node.is<op::Concat>()) return node.is<op::Input>();
  const auto sliced = [&](TensorId piece) {
    return fusion[piece].is<op::Slice>() ? fusion[piece].operands[0] : kNoTensor;
  };
  const TensorId source = sliced(node.operands[0]);
  return source != kNoTensor && count(node.operands) == 2 && sliced(node.operands[1]) == source &&
         isRotatedInput(fusion, fusion[source]);
}

/// Whether each piece fills sectors of the output, and is worth work of its own.
bool piecesPay(const Fusion& fusion, const Node& concat, const Output& output, DataType dtype) {
  const int axis = std::get<op::Concat>(concat.op).axis;
  const int64_t strideBytes = output.strides[axis].value() * sizeOf(dtype);
  return !isRotatedInput(fusion, concat) && allOf(concat.operands, [&](TensorId piece) {
    return fusion[piece].sizes()[axis] * strideBytes >= kSectorBytes;
  });
}

/// Whether `node` is elementwise, and its other operands are single numbers.
bool actsOnFirstOperand(const Fusion& fusion, const Node& node) {
  return node.is<op::Elementwise>() && allOf(std::span(node.operands).subspan(1),
                                             [&](TensorId id) { return fusion[id].rank() == 0; });
}

class Sinker {
 public:
  explicit Sinker(const Fusion& fusion)
      : given_(fusion), outputOf_(fusion.size()), isStored_(fusion.size()) {
    for (const Output& output : fusion.outputs()) {
      if (output.overwrites != kNoTensor) continue;
      TensorId source = output.value;
      for (; actsOnFirstOperand(fusion, fusion[source]); source = fusion[source].operands[0])
        outputOf_[source] = &output;
      isStored_[source] = isStored_[source] || isWorthStoring(fusion, fusion[source], output);
    }
  }

  TensorView operator()(Fusion& result, Node node, TensorId original) const {
    if (node.operands.empty() || !result[node.operands[0]].is<op::Concat>())
      return result.add(std::move(node));
    const Node concat = result[node.operands[0]];
    const int axis = std::get<op::Concat>(concat.op).axis;
    const auto inPieces = [&](int joined, const auto& apply) {
      const auto ofPiece = [&](TensorId id) {
        const TensorView piece(result, id);
        return apply(piece.dtype() == concat.dtype
                         ? piece
                         : prim::elementwise(ElementOp::Cast, {piece}, concat.dtype));
      };
      return prim::concat(mapped(concat.operands, ofPiece), joined);
    };
    if (outputOf_[original] != nullptr && isWorthStoring(result, concat, *outputOf_[original])) {
      return inPieces(axis, [&](TensorView piece) {
        node.operands[0] = piece.id();
        return prim::checked(result, node);
      });
    }
    const std::vector<int> axes = combinedAxes(node);
    if (reduces(node, Combiner::Sum) && isStored_[given_[original].operands[0]] &&
        !contains(axes, axis)) {
      return inPieces(axisWithout(axes, axis), [&](TensorView piece) {
        return prim::reduce(Combiner::Sum, {piece}, axes)[0];
      });
    }
    return result.add(std::move(node));
  }

 private:
  /// Whether `node` is a concatenation of few pieces that can be stored as the given `output`.
  [[nodiscard]] bool isWorthStoring(const Fusion& fusion, const Node& node,
                                    const Output& output) const {
    return node.is<op::Concat>() && node.elements() > 0 &&
           count(node.operands) <= kMaxInlinePieces &&
           piecesPay(fusion, node, output, given_[output.value].dtype);
  }

  const Fusion& given_;
  std::vector<const Output*> outputOf_;  ///< that such steps alone make of the value
  std::vector<bool> isStored_;
};

}  // namespace

bool storesPieces(const Fusion& fusion, TensorId id, const Output* output) {
  const Node& node = fusion[id];
  if (!node.is<op::Concat>() || node.elements() == 0) return false;
  return count(node.operands) > kMaxInlinePieces ||
         (output != nullptr && piecesPay(fusion, node, *output, node.dtype));
}

Fusion sinkIntoPieces(const Fusion& fusion) { return rebuild(fusion, Sinker(fusion)); }

}  // namespace braze
