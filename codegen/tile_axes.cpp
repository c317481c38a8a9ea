#include "codegen/tile_axes.h"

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

}  // namespace

std::vector<int> loopAxes(const Schedule& schedule, const Stage& stage, bool reduced) {
  return filtered(stage.loops, [&](int axis) { return schedule.axes()[axis].reduced == reduced; });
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

}  // namespace braze
