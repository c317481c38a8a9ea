// Checks each kind of node against its operands and infers its axes. Extents that are not
// constants pass here, and are checked when the Fusion is made concrete.
#include <algorithm>
#include <bit>
#include <utility>

#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "csrc/ir/primitives.h"

namespace braze::prim {
namespace {

using Axes = std::vector<IterDomain>;

/// Far past any memory, and low enough that no offset computed from it overflows.
constexpr int64_t kMaxElements = int64_t{1} << 56;

bool differ(const Expr& a, const Expr& b) { return a.isConstant() && b.isConstant() && a != b; }
bool exceeds(const Expr& a, const Expr& b) {
  return a.isConstant() && b.isConstant() && a.value() > b.value();
}

IterDomain iteration(const Expr& extent) {
  return {extent, extent == 1 ? IterType::Broadcast : IterType::Iteration};
}

int64_t boundedProduct(int64_t a, int64_t b) {
  int64_t result = 0;
  check(!__builtin_mul_overflow(a, b, &result) && std::abs(result) <= kMaxElements,
        "a tensor has at most 2^56 elements");
  return result;
}

void checkExtents(const Axes& axes) {
  int64_t elements = 1;
  for (const IterDomain& axis : axes) {
    if (!axis.extent.isConstant()) continue;
    check(axis.extent.value() >= 0, "an axis cannot have extent {}", axis.extent.value());
    elements = boundedProduct(elements, std::max<int64_t>(axis.extent.value(), 1));
  }
}

class AxisInference {
 public:
  AxisInference(Fusion& fusion, const Node& node) : fusion_(fusion), node_(node) {}

  Axes operator()(const op::Input& input) const {
    expectOperands(0);
    check(std::has_single_bit(static_cast<unsigned>(input.alignment)) &&
              input.alignment >= sizeOf(node_.dtype) && input.alignment <= kMaxAlignment,
          "a {} input cannot have alignment {}", nameOf(node_.dtype), input.alignment);
    Axes axes = givenAxes();
    check(input.strides.empty() || input.strides.size() == axes.size(),
          "an input needs one stride for each axis");
    for (size_t i = 0; i < input.strides.size(); ++i) {
      check(!exceeds(0, input.strides[i]), "strides cannot be negative");
      if (input.strides[i] == 0) axes[i].type = IterType::Broadcast;
    }
    return axes;
  }

  Axes operator()(const op::Scalar& /*scalar*/) const {
    check(!isNarrowFloat(node_.dtype), "a scalar cannot be {}", nameOf(node_.dtype));
    return leaf(0);
  }
  Axes operator()(const op::Constant& /*constant*/) const { return leaf(0); }
  Axes operator()(const op::Size& /*size*/) const { return expectType(DataType::Int64).leaf(0); }
  Axes operator()(const op::Iota& /*iota*/) const { return expectType(DataType::Int64).leaf(1); }
  Axes operator()(const op::Random& random) const {
    check(random.stream >= 0 && random.stream < (1 << 24), "no random stream {}", random.stream);
    return expectType(DataType::Float32).leaf(count(node_.logical));
  }

  Axes operator()(const op::Elementwise& elementwise) const {
    expectOperands(infoOf(elementwise.op).arity);
    Axes axes;
    for (int i = 0; i < count(node_.operands); ++i) {
      const Axes theirs = operand(i).axes();
      if (theirs.empty()) continue;
      if (axes.empty()) axes.assign(theirs.size(), iteration(1));
      check(theirs.size() == axes.size(), "elementwise operands differ in rank");
      for (int axis = 0; axis < count(axes); ++axis) {
        axes[axis] = iteration(broadcastExtent(axes[axis].extent, theirs[axis].extent, axis));
      }
    }
    return axes;
  }

  Axes operator()(const op::Broadcast& broadcast) const {
    const Axes from = viewed();
    Axes axes = givenAxes();
    check(broadcast.source.size() == axes.size(), "a broadcast needs a source for each axis");
    int next = 0;
    for (int i = 0; i < count(axes); ++i) {
      if (broadcast.source[i] == -1) {
        axes[i].type = IterType::Broadcast;
        continue;
      }
      check(broadcast.source[i] == next && next < count(from),
            "a broadcast keeps its axes in order");
      const IterDomain& source = from[next++];
      check(source.extent == 1 || !differ(source.extent, axes[i].extent),
            "axis {} of extent {} cannot be expanded", i, toString(source.extent));
      if (source.type == IterType::Broadcast) axes[i].type = IterType::Broadcast;
    }
    check(next == count(from), "a broadcast cannot drop an axis");
    return axes;
  }

  Axes operator()(const op::Permute& permute) const {
    const Axes from = viewed();
    std::vector<int> sorted = permute.source;
    std::sort(sorted.begin(), sorted.end());
    check(sorted.size() == from.size(), "a permutation needs each axis once");
    for (int i = 0; i < count(sorted); ++i)
      check(sorted[i] == i, "a permutation needs each axis once");
    return mapped(permute.source, [&](int axis) { return from[axis]; });
  }

  Axes operator()(const op::Reshape& /*reshape*/) const {
    Expr before = 1;
    Expr after = 1;
    for (const IterDomain& axis : viewed()) before = before * axis.extent;
    for (const IterDomain& axis : node_.logical) after = after * axis.extent;
    check(!differ(before, after), "{} elements cannot be reshaped to {}", toString(before),
          toString(after));
    return givenAxes();
  }

  Axes operator()(const op::Slice& slice) const {
    Axes axes = viewed();
    IterDomain& axis = at(axes, slice.axis);
    const Expr extent = givenExtent(slice.axis);
    check(slice.step != 0, "a slice's step cannot be zero");
    if (extent.isConstant() && extent != 0) {
      for (const Expr& end :
           {slice.start, slice.start + boundedProduct(extent.value() - 1, slice.step)}) {
        check(!exceeds(0, end) && !exceeds(end + 1, axis.extent),
              "position {} is outside an axis of extent {}", toString(end), toString(axis.extent));
      }
    }
    axis = axis.type == IterType::Broadcast ? IterDomain{extent, axis.type} : iteration(extent);
    return axes;
  }

  Axes operator()(const op::Pad& pad) const {
    expectOperands(2);
    expectComputeType(0).expectComputeType(1);
    check(operand(1).rank() == 0, "padding is one value");
    Axes axes = operand(0).axes();
    const Expr extent = givenExtent(pad.axis);
    check(!exceeds(0, pad.before) && !exceeds(pad.before + at(axes, pad.axis).extent, extent),
          "padding cannot be negative");
    axes[pad.axis] = iteration(extent);
    return axes;
  }

  Axes operator()(const op::Concat& concat) const {
    check(!node_.operands.empty(), "there is nothing to concatenate");
    Axes axes = mapped(operand(0).shape(), iteration);
    Expr extent = 0;
    for (int i = 0; i < count(node_.operands); ++i) {
      Axes piece = expectComputeType(i).operand(i).axes();
      check(piece.size() == axes.size(), "concatenated tensors differ in rank");
      extent = extent + at(piece, concat.axis).extent;
      for (int axis = 0; axis < count(axes); ++axis) {
        check(axis == concat.axis || !differ(piece[axis].extent, axes[axis].extent),
              "concatenated tensors differ in axis {}", axis);
      }
    }
    axes[concat.axis] = iteration(extent);
    return axes;
  }

  Axes operator()(const op::Gather& gather) const {
    expectOperands(2);
    check(isInteger(expectComputeType(0).operand(1).dtype), "an index must be an integer");
    Axes source = operand(0).axes();
    Axes axes = mapped(operand(1).shape(), iteration);
    check(source.size() == axes.size(), "the index and its source differ in rank");
    check(at(source, gather.axis).extent != 0 || contains(operand(1).shape(), Expr(0)),
          "an empty axis cannot be indexed");
    for (int axis = 0; axis < count(axes); ++axis) {
      check(axis == gather.axis || source[axis].extent == 1 ||
                !exceeds(axes[axis].extent, source[axis].extent),
            "the index is larger than its source in axis {}", axis);
    }
    return axes;
  }

  Axes operator()(const op::Reduce& reduce) const {
    expectOperands(infoOf(reduce.combiner).operands);
    Axes axes = mapped(operand(0).shape(), iteration);
    check(axes.size() == node_.logical.size(), "a reduction has its operand's axes");
    for (int i = 0; i < count(axes); ++i) {
      if (node_.logical[i].type == IterType::Reduction) axes[i].type = IterType::Reduction;
    }
    for (int other = 1; other < count(node_.operands); ++other) {
      const DataType dtype = findsIndex(reduce.combiner) ? DataType::Int64 : node_.dtype;
      check(operand(other).dtype == dtype && operand(other).rank() == count(axes),
            "{} needs one {} for each value", infoOf(reduce.combiner).name, nameOf(dtype));
      for (int i = 0; i < count(axes); ++i)
        check(!differ(operand(other).shape()[i], axes[i].extent), "the operands differ in shape");
    }
    check(reduce.combiner < Combiner::Moments || isFloating(operand(0).dtype),
          "{} needs floating values", infoOf(reduce.combiner).name);
    expectType(resultType(reduce.combiner, 0, operand(0).dtype));
    return axes;
  }

  Axes operator()(const op::Component& component) const {
    expectOperands(1);
    const auto* reduce = operand(0).as<op::Reduce>();
    check(reduce != nullptr && component.result > 0 &&
              component.result < infoOf(reduce->combiner).results,
          "the operand has no result {}", component.result);
    expectType(resultType(reduce->combiner, component.result, operand(0).dtype));
    return operand(0).axes();
  }

  Axes operator()(const op::Scan& scan) const {
    expectOperands(1);
    check(infoOf(scan.combiner).results == 1, "a scan carries one value");
    Axes axes = mapped(expectComputeType(0).operand(0).shape(), iteration);
    at(axes, scan.axis);
    return axes;
  }

 private:
  const Node& operand(int i) const { return fusion_[node_.operands[i]]; }

  static IterDomain& at(Axes& axes, int axis) {
    check(axis >= 0 && axis < count(axes), "there is no axis {}", axis);
    return axes[axis];
  }

  Axes givenAxes() const {
    return mapped(node_.logical, [](const IterDomain& axis) { return iteration(axis.extent); });
  }
  Expr givenExtent(int axis) const {
    Axes axes = givenAxes();
    return at(axes, axis).extent;
  }

  Axes leaf(int rank) const {
    expectOperands(0);
    check(count(node_.logical) == rank, "the node must have rank {}", rank);
    return givenAxes();
  }

  Axes viewed() const {
    expectOperands(1);
    return expectComputeType(0).operand(0).axes();
  }

  void expectOperands(int operands) const {
    check(count(node_.operands) == operands, "the node takes {} operands", operands);
  }
  const AxisInference& expectType(DataType dtype) const {
    check(node_.dtype == dtype, "the node must be {}", nameOf(dtype));
    return *this;
  }
  const AxisInference& expectComputeType(int i) const {
    check(computeType(operand(i).dtype) == computeType(node_.dtype), "{} and {} do not mix",
          nameOf(operand(i).dtype), nameOf(node_.dtype));
    return *this;
  }

  Expr broadcastExtent(const Expr& a, const Expr& b, int axis) const {
    if (a == 1 || a == b) return b;
    if (b == 1) return a;
    check(!differ(a, b), "extents {} and {} of axis {} do not match", toString(a), toString(b),
          axis);
    if (a.isConstant() || b.isConstant()) return a.isConstant() ? a : b;
    return fusion_.freshExtent();  // either may turn out to be 1
  }

  Fusion& fusion_;
  const Node& node_;
};

}  // namespace

TensorView checked(Fusion& fusion, Node node) {
  for (const TensorId operand : node.operands) {
    check(operand >= 0 && operand < fusion.size(), "there is no tensor {}", operand);
  }
  checkExtents(node.logical);
  node.logical = std::visit(AxisInference(fusion, node), node.op);
  checkExtents(node.logical);
  return fusion.add(std::move(node));
}

}  // namespace braze::prim
