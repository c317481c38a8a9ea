#include "csrc/passes/gradient_sums.h"

#include <algorithm>
#include <tuple>

#include "csrc/base/containers.h"
#include "csrc/ops/elementwise.h"
#include "csrc/ops/reductions.h"

namespace braze {
namespace {

constexpr int kMaxFactors = 4;

TensorView plus(TensorView total, TensorView term) { return total.defined() ? total + term : term; }

Axes without(const Axes& axes, const Axes& removed) {
  return filtered(axes, [&](int axis) { return !contains(removed, axis); });
}

/// Those of `axes` along which a tensor of `shape` is broadcast.
Axes constantAxes(const Shape& shape, const Axes& axes) {
  return filtered(axes, [&](int axis) { return shape.empty() || shape[axis] == 1; });
}

/// Slices of one axis that do not overlap, in ascending order.
class Tiling {
 public:
  explicit Tiling(int axis) : axis_(axis) {}

  [[nodiscard]] bool takes(const GradientPiece& piece) const {
    return piece.place.axis == axis_ && piece.place.start.value() >= end_;
  }

  void add(const GradientPiece& piece) {
    fillUpTo(piece.place.start.value(), piece.value);
    tiles_.push_back(piece.value);
    end_ += piece.value.size(axis_).value();
  }

  TensorView join(int64_t extent) {
    fillUpTo(extent, tiles_.back());
    return tiles_.size() == 1 ? tiles_[0] : cat(tiles_, axis_);
  }

 private:
  void fillUpTo(int64_t position, TensorView model) {
    if (position == end_) return;
    Shape shape = model.shape();
    shape[axis_] = position - end_;
    end_ = position;
    tiles_.push_back(full(model.fusion(), shape, 0, model.dtype()));
  }

  int axis_;
  int64_t end_ = 0;
  std::vector<TensorView> tiles_;
};

/// The same piece with a step of 1.
GradientPiece withoutGaps(GradientPiece piece, const Shape& shape) {
  auto& [axis, start, step] = piece.place;
  const int64_t length = piece.value.size(axis).value();
  const int64_t distance = length == 1 ? 1 : std::abs(step);
  if (step < 0) piece.value = flip(piece.value, axis);
  const int64_t lowest = start.value() - (step < 0 ? (length - 1) * distance : 0);
  // It takes whole steps where it can, so that pieces which interleave have one range.
  const int64_t first = lowest - lowest % distance;
  const int64_t extent = std::min(length * distance, shape[axis].value() - first);
  return {{axis, first, 1}, spread(piece.value, axis, lowest - first, distance, extent)};
}

/// Pieces that do not overlap become one concatenation.
TensorView assemble(const std::vector<GradientPiece>& pieces, const Shape& shape) {
  std::map<std::tuple<int, int64_t, int64_t>, GradientPiece> byRange;
  for (const GradientPiece& given : pieces) {
    const GradientPiece piece = withoutGaps(given, shape);
    const int axis = piece.place.axis;
    GradientPiece& same =
        byRange[{axis, piece.place.start.value(), piece.value.size(axis).value()}];
    same = {piece.place, plus(same.value, piece.value)};
  }
  std::vector<std::pair<int, Tiling>> tilings;
  for (const auto& entry : byRange) {
    const GradientPiece& piece = entry.second;
    auto fit = std::ranges::find_if(tilings, [&](auto& each) { return each.second.takes(piece); });
    if (fit == tilings.end()) fit = tilings.emplace(fit, piece.place.axis, piece.place.axis);
    fit->second.add(piece);
  }
  TensorView total;
  for (auto& [axis, tiling] : tilings) total = plus(total, tiling.join(shape[axis].value()));
  return total;
}

}  // namespace

TensorView GradientSums::total(const Contributions& contributions, const Shape& shape) {
  // The latest terms come from reductions and vary least, so that the others contract onto them.
  std::map<std::vector<int64_t>, TensorView> byShape;
  for (auto term = contributions.terms.rbegin(); term != contributions.terms.rend(); ++term) {
    TensorView& same = byShape[term->node().sizes()];
    same = plus(same, *term);
  }
  TensorView total = assemble(contributions.pieces, shape);
  for (const auto& [sizes, term] : byShape) {
    const Axes axes = positions(sizes);
    const Axes broadcast = without(constantAxes(shape, axes), constantAxes(term.shape(), axes));
    total = plus(total, reshape(sumOver(term, broadcast, kMaxFactors), shape));
  }
  return total;
}

TensorView GradientSums::sumOver(TensorView x, const Axes& axes, int factors) {
  if (axes.empty()) return x;
  for (const auto& [done, partial] : sums_[x.id()]) {
    if (std::ranges::includes(axes, done)) return sumOver(partial, without(axes, done), 0);
  }
  TensorView result;
  if (factors > 0 && x.node().elements() > 0) result = factored(x, axes, factors - 1);
  if (!result.defined()) {
    result = sum(x, axes, /*keepAxes=*/true);
    passes_.emplace(x.node().sizes(), axes);
  }
  return sums_[x.id()][axes] = result;
}

TensorView GradientSums::factored(TensorView x, const Axes& axes, int factors) {
  const Node node = x.node();
  const auto* elementwise = node.as<op::Elementwise>();
  if (elementwise == nullptr) return {};
  const auto operand = [&](int i) { return TensorView(x.fusion(), node.operands[i]); };
  if (elementwise->op == ElementOp::Neg) return -sumOver(operand(0), axes, factors);
  if (elementwise->op != ElementOp::Mul) return {};
  for (const int side : {0, 1}) {
    const TensorView factor = operand(side);
    const TensorView rest = operand(1 - side);
    const Axes constant = constantAxes(factor.shape(), axes);
    // A sum in two steps pays only if its first step shares a pass with another sum.
    const bool pays = constant == axes || passes_.contains({node.sizes(), constant});
    if (pays && rest.shape() == node.shape()) {
      return sumOver(sumOver(rest, constant, factors) * factor, without(axes, constant), 0);
    }
  }
  return {};
}

}  // namespace braze
