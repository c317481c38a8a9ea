#include "codegen/generalize_sizes.h"

#include <limits>
#include <numeric>
#include <optional>
#include <utility>

#include "codegen/tile_axes.h"
#include "csrc/analysis/axis_map.h"
#include "csrc/analysis/contiguity.h"
#include "csrc/base/containers.h"

namespace braze {
namespace {

using Origin = LoopAxis::Origin;

/// Leaves room for the sums of two indices that a bound or a ceiling division makes.
constexpr int64_t kMaxNarrowIndex = std::numeric_limits<int32_t>::max() - (int64_t{1} << 24);
/// An extent or a stride up to this decides where the lanes of a vector lie, so it is baked in.
constexpr int64_t kMaxInsideVector = 4;

bool needsWideIndices(const Schedule& schedule) {
  const Fusion& fusion = schedule.fusion();
  int64_t largest = 0;
  const auto seeMemory = [&](const TensorLayout& layout) {
    largest = std::max(largest, spanOf(layout.sizes, layout.strides));
  };
  for (int i = 0; i < count(fusion.inputs()); ++i) seeMemory(fusion.inputLayout(i));
  for (int i = 0; i < count(fusion.outputs()); ++i) seeMemory(fusion.outputLayout(i));
  for (TensorId id = 0; id < fusion.size(); ++id) {
    const Node& node = fusion[id];
    if (node.is<op::Reshape>() || node.is<op::Random>())
      largest = std::max(largest, node.elements());
    if (const auto* size = node.as<op::Size>())
      largest = std::max(largest, std::abs(size->value.value()));
    largest = std::max(largest, node.reducedElements());
  }
  for (const LoopAxis& axis : schedule.axes()) {
    const bool isSplit = axis.origin == Origin::SplitOuter;
    const int64_t sibling = isSplit ? schedule.axes()[axis.from[1]].extent.value() : 1;
    largest = std::max(largest, axis.extent.value() * sibling);
  }
  return largest > kMaxNarrowIndex;
}

class Generalizer {
 public:
  explicit Generalizer(const Schedule& schedule)
      : schedule_(schedule),
        fusion_(schedule.fusion()),
        map_(fusion_),
        parts_(map_.size()),
        pinned_(schedule.axes().size()) {}

  SymbolicSizes run() && {
    pinConstantLoops();
    keepDivisibility();
    for (TensorId id = 0; id < fusion_.size(); ++id) result_.fusion.add(generalize(id));
    for (const Output& output : fusion_.outputs()) result_.fusion.add(generalize(output));
    for (int axis = 0; axis < count(pinned_); ++axis) result_.extents.push_back(loopExtent(axis));
    result_.wideIndices = needsWideIndices(schedule_);
    return std::move(result_);
  }

 private:
  struct Part {
    bool baked = false;
    bool vectorized = false;
    int64_t divisor = 1;
    std::optional<Expr> extent;
  };

  /// The parts that a loop axis is the product of, if it is logical or was split off between two.
  std::optional<std::vector<int>> partsOf(int id) const {
    const LoopAxis& axis = schedule_.axes()[id];
    if (axis.origin == Origin::Merge || axis.origin == Origin::Peel) return std::nullopt;
    if (axis.origin == Origin::Logical) {
      const TensorId tensor = schedule_.original(axis.from[0]);
      const bool isCopy = tensor != axis.from[0];
      return map_.parts(tensor, isCopy ? visibleAxes(fusion_[tensor])[axis.from[1]] : axis.from[1]);
    }
    const bool isInner = axis.origin == Origin::SplitInner;
    const int64_t factor = schedule_.axes()[isInner ? id : axis.from[1]].factor;
    std::vector<int> outer = partsOf(axis.from[0]).value_or(std::vector<int>{});
    std::vector<int> inner;
    for (int64_t extent = 1; outer.size() > 1;) {
      inner.insert(inner.begin(), outer.back());
      outer.pop_back();
      extent *= map_.extent(inner[0]);
      if (extent == factor) return isInner ? inner : outer;
    }
    return std::nullopt;
  }

  void pin(int id) {
    const LoopAxis& axis = schedule_.axes()[id];
    pinned_[id] = true;
    if (axis.origin == Origin::Merge) {
      for (const int input : axis.from) pin(input);
    } else if (const auto parts = partsOf(id)) {
      for (const int part : *parts) parts_[part].baked = true;
    }
  }

  void pinConstantLoops() {
    for (const int axis : schedule_.specializedAxes()) pin(axis);
    for (TensorId tensor = 0; tensor < schedule_.tensors(); ++tensor) {
      const Stage& stage = schedule_.stage(tensor);
      for (const int id : stage.loops) {
        const LoopAxis& axis = schedule_.axes()[id];
        const bool runsOnce = axis.extent == 1;
        if (axis.parallel == ParallelType::Serial ? runsOnce : !isBlock(axis.parallel)) pin(id);
      }
      if (stage.memory != MemoryType::Shared) continue;
      for (const int axis : tileAxes(schedule_, stage).stored) pin(axis);
    }
  }

  void bakeIfShort(const std::vector<int>& parts) {
    for (const int part : parts) parts_[part].baked |= map_.extent(part) <= kMaxInsideVector;
  }

  /// Takes what it can of `width` from the parts, innermost first, and returns the rest.
  int64_t divideParts(const std::vector<int>& parts, int64_t width) {
    for (auto part = parts.rbegin(); part != parts.rend() && width > 1; ++part) {
      const int64_t taken = std::gcd(map_.extent(*part), width);
      parts_[*part].divisor = std::lcm(parts_[*part].divisor, taken);
      parts_[*part].vectorized = true;
      if (parts.size() > 1 && taken == map_.extent(*part)) bakeIfShort({*part});
      width /= taken;
    }
    return width;
  }

  int64_t divideLoop(int id, int64_t width) {
    const LoopAxis& axis = schedule_.axes()[id];
    if (const auto parts = partsOf(id)) return divideParts(*parts, width);
    switch (axis.origin) {
      case Origin::Merge:
        if (width > 1 && width % schedule_.axes()[axis.from[1]].extent.value() == 0)
          bakeIfShort(partsOf(axis.from[1]).value_or(std::vector<int>{}));
        return divideLoop(axis.from[0], divideLoop(axis.from[1], width));
      case Origin::SplitInner: return divideLoop(axis.from[0], width);
      default: return width;
    }
  }

  bool isVectorized(TensorId tensor, int axis) const {
    return anyOf(map_.parts(tensor, axis), [&](int part) { return parts_[part].vectorized; });
  }

  void keepDivisibility() {
    for (int id = 0; id < count(schedule_.axes()); ++id) {
      const LoopAxis& axis = schedule_.axes()[id];
      if (axis.parallel != ParallelType::Vectorize) continue;
      width_ = std::lcm(width_, axis.extent.value());
      divideLoop(id, axis.extent.value());
    }
    for (TensorId id = fusion_.size() - 1; id >= 0; --id) {
      const Node& node = fusion_[id];
      const int axis = displacedAxis(node);
      if (axis < 0 || node.is<op::Gather>() || !isVectorized(id, axis)) continue;
      for (const TensorId operand : node.operands) {
        if (fusion_[operand].rank() == 0) continue;
        const std::vector<int> parts = map_.parts(operand, visibleAxes(fusion_[operand])[axis]);
        divideParts(parts, width_);
        bakeIfShort(parts);
      }
    }
  }

  Expr symbol(int64_t value, int64_t divisor) {
    if (schedule_.isSpecialized() || value == 0) return value;
    result_.values.push_back(std::abs(value) / divisor);
    return Expr::symbol(count(result_.values) - 1) * (value < 0 ? -divisor : divisor);
  }

  Expr extentOf(const std::vector<int>& parts) {
    Expr extent = 1;
    for (const int id : parts) {
      Part& part = parts_[id];
      if (!part.extent)
        part.extent = part.baked ? map_.extent(id) : symbol(map_.extent(id), part.divisor);
      extent = extent * *part.extent;
    }
    return extent;
  }

  Expr strideOf(int64_t stride) {
    return stride <= kMaxInsideVector ? stride : symbol(stride, std::gcd(stride, width_));
  }

  /// Along a vectorised axis, its place within a vector is kept.
  Expr startOf(TensorId tensor, int axis, int64_t start) {
    const int64_t width = isVectorized(tensor, axis) ? width_ : 1;
    return symbol(start - start % width, width) + start % width;
  }

  /// Only the innermost stride of each contiguous run is free.
  Shape generalizeStrides(TensorId tensor, const Shape& strides) {
    const std::vector<IterDomain> axes = fusion_[tensor].axes();
    const Shape extents = shapeOf(tensor);
    Shape result(strides.size(), 0);
    for (const std::vector<int>& run : contiguousRuns(axes, strides)) {
      Expr stride = strideOf(strides[run.back()].value());
      for (auto axis = run.rbegin(); axis != run.rend(); ++axis) {
        result[*axis] = stride;
        stride = stride * extents[*axis];
      }
    }
    return result;
  }

  Shape shapeOf(TensorId tensor) {
    return mapped(visibleAxes(fusion_[tensor]),
                  [&](int axis) { return extentOf(map_.parts(tensor, axis)); });
  }

  Node generalize(TensorId id) {
    Node node = fusion_[id];
    for (int axis = 0; axis < count(node.logical); ++axis) {
      node.logical[axis].extent = extentOf(map_.parts(id, axis));
    }
    if (auto* input = std::get_if<op::Input>(&node.op))
      input->strides = generalizeStrides(id, input->strides);
    if (auto* size = std::get_if<op::Size>(&node.op)) size->value = symbol(size->value.value(), 1);
    if (auto* slice = std::get_if<op::Slice>(&node.op)) {
      slice->start = startOf(id, slice->axis, slice->start.value());
    }
    if (auto* pad = std::get_if<op::Pad>(&node.op)) {
      pad->before = startOf(id, pad->axis, pad->before.value());
    }
    return node;
  }

  Output generalize(Output output) {
    output.strides = output.overwrites == kNoTensor
                         ? generalizeStrides(output.value, output.strides)
                         : std::get<op::Input>(result_.fusion[output.overwrites].op).strides;
    return output;
  }

  Expr loopExtent(int id) {
    const LoopAxis& axis = schedule_.axes()[id];
    if (const auto parts = partsOf(id)) return extentOf(*parts);
    if (pinned_[id] || axis.factor != 0) return axis.extent;
    const Expr& first = result_.extents[axis.from[0]];
    if (axis.origin == Origin::Merge) return first * result_.extents[axis.from[1]];
    if (axis.origin == Origin::Peel) return first + (axis.from[1] - 1);
    return ceilDiv(first, schedule_.axes()[axis.from[1]].factor);
  }

  const Schedule& schedule_;
  const Fusion& fusion_;
  AxisMap map_;
  std::vector<Part> parts_;
  std::vector<bool> pinned_;
  int64_t width_ = 1;
  SymbolicSizes result_;
};

}  // namespace

int64_t SymbolicSizes::valueOf(const Expr& e) const {
  return evaluate(e, [&](const Atom& symbol) { return values[symbol.id]; });
}

SymbolicSizes generalizeSizes(const Schedule& schedule) { return Generalizer(schedule).run(); }

}  // namespace braze
