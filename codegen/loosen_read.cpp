#include "codegen/loosen_read.h"

#include <utility>

#include "codegen/memory_access.h"
#include "csrc/base/containers.h"
#include "scheduler/window.h"

namespace braze {
namespace {

/// The guard that holds if `guard` does in any lane, or nothing if that always holds.
std::optional<Guard> inAnyLane(const Guard& guard, int lane, int64_t width) {
  const Expr index = unmarked(guard.index);
  const int64_t step = strideAlong(index, lane).value_or(0);
  if (step == 0) return guard;
  const int64_t reach = std::abs(step) * (width - 1);
  const Expr lowest = substituteLoop(index, lane, step > 0 ? 0 : width - 1);
  return provablyNonNegative(lowest) ? guardFor(lowest, guard.extent)
                                     : guardFor(lowest + reach, guard.extent + reach);
}

}  // namespace

Value loosenRead(Value read, const Buffer& buffer, const Expr& span, const Loops& loops) {
  const PackedTile plain = PackedTile::of(read, buffer, loops);
  const int lane = plain.lane >= 0 ? plain.lane : denseLane(read, loops);
  if (lane < 0) return read;
  const int64_t width = loops[lane].extent.value();
  const Expr offset = unmarked(read.index);
  const auto endsRow = [&](const Guard& guard) {
    return (guard.index.loops() & loopBit(lane)) != 0 && guardFor(offset, span) != guard;
  };
  if (plain.lane >= 0 ? !anyOf(read.predicate, endsRow)
                      : !Window::paysUnaligned(width, buffer.elementBytes))
    return read;

  for (const Guard& guard : std::exchange(read.predicate, {})) {
    if (const auto loose = inAnyLane(guard, lane, width)) read.predicate.push_back(*loose);
  }
  read.index = offset;
  read.bound = {lane};
  read.span = span;
  return read;
}

}  // namespace braze
