#include "codegen/tile_axes.h"

#include <algorithm>

#include "csrc/base/containers.h"

namespace braze {
namespace {

bool undoOneTransform(const Schedule& schedule, std::vector<int>& axes) {
  for (int i = 0; i < count(axes); ++i) {
    const LoopAxis& axis = schedule.axes()[axes[i]];
    if (axis.origin == LoopAxis::Origin::Merge) {
      axes[i] = axis.from[1];
      axes.insert(axes.begin() + i, axis.from[0]);
      return true;
    }
    if (axis.origin == LoopAxis::Origin::SplitOuter && contains(axes, axis.from[1])) {
      axes[i] = axis.from[0];
      std::erase(axes, axis.from[1]);
      return true;
    }
  }
  return false;
}

bool isSameSplit(const Schedule& schedule, const LoopAxis& a, const LoopAxis& b) {
  return a.origin != LoopAxis::Origin::Peel && a.factor == b.factor &&
         schedule.axes()[a.from[1]].factor == schedule.axes()[b.from[1]].factor;
}

}  // namespace

std::vector<int> loopAxes(const Schedule& schedule, const Stage& stage, bool reduced) {
  return filtered(stage.loops, [&](int axis) { return schedule.axes()[axis].reduced == reduced; });
}

std::vector<int> logicalAxes(const Schedule& schedule, TensorId tensor, bool reduced) {
  return filtered(schedule.stage(tensor).logical,
                  [&](int axis) { return schedule.axes()[axis].reduced == reduced; });
}

TileAxes tileAxes(const Schedule& schedule, const Stage& stage) {
  TileAxes tile;
  for (const int axis : loopAxes(schedule, stage, /*reduced=*/false)) {
    (positionOf(stage.loops, axis) < stage.outerLoops ? tile.selecting : tile.filling)
        .push_back(axis);
  }
  tile.stored = tile.filling;
  while (undoOneTransform(schedule, tile.stored)) {
  }
  return tile;
}

int counterpartOf(const Schedule& schedule, int axis, TensorId tensor) {
  using Origin = LoopAxis::Origin;
  const LoopAxis& model = schedule.axes()[axis];
  if (model.origin == Origin::Logical) {
    // A copy has only the axes that are not reduced.
    const int position = positionOf(logicalAxes(schedule, model.from[0], /*reduced=*/false), axis);
    return logicalAxes(schedule, tensor, /*reduced=*/false)[position];
  }
  const int source = counterpartOf(schedule, model.from[0], tensor);
  const int inner =
      model.origin == Origin::Merge ? counterpartOf(schedule, model.from[1], tensor) : -1;
  const auto found = std::ranges::find_if(schedule.axes(), [&](const LoopAxis& other) {
    return other.origin == model.origin && other.from[0] == source &&
           (model.origin == Origin::Merge ? other.from[1] == inner
                                          : isSameSplit(schedule, model, other));
  });
  return found == schedule.axes().end() ? -1 : static_cast<int>(found - schedule.axes().begin());
}

}  // namespace braze
