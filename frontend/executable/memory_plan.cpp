#include "frontend/executable/memory_plan.h"

#include <algorithm>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "scheduler/scratch.h"

namespace braze::frontend {
namespace {

/// A piece may raise the peak by this share of all that a call holds, within those bounds.
constexpr double kSlack = 0.015;
constexpr int64_t kLeastSlackBytes = 1 << 20;
constexpr int64_t kMostSlackBytes = 16 << 20;

/// For each step, the buffers that die with it.
std::vector<std::vector<int>> deathsOf(const Executable& executable) {
  std::vector<bool> dies =
      mapped(executable.buffers, [](const Buffer& buffer) { return !buffer.isResult; });
  for (const Argument& argument : executable.arguments) {
    if (argument.parameter < 0) dies[argument.buffer] = false;
  }
  std::vector<std::vector<int>> deaths(executable.steps.size());
  for (int i = 0; i < count(dies); ++i) {
    if (dies[i]) deaths[std::max(executable.buffers[i].lastStep, 0)].push_back(i);
  }
  return deaths;
}

}  // namespace

std::vector<Piece> cutIntoPieces(const Executable& executable) {
  const std::vector<Buffer>& buffers = executable.buffers;
  const std::vector<std::vector<int>> deaths = deathsOf(executable);
  const int steps = count(deaths);
  std::vector<int64_t> born(steps);
  int64_t atStart = 0;
  for (const Buffer& buffer : buffers)
    (buffer.isArgument() ? atStart : born[buffer.firstStep]) += buffer.bytes;

  std::vector<int64_t> liveBefore(steps);
  int64_t peak = 0;
  for (int64_t step = 0, live = atStart; step < steps; ++step) {
    liveBefore[step] = live;
    peak = std::max(peak, live += born[step]);
    for (const int buffer : deaths[step]) live -= buffers[buffer].bytes;
  }
  const int64_t budget = peak + std::clamp(static_cast<int64_t>(kSlack * static_cast<double>(peak)),
                                           kLeastSlackBytes, kMostSlackBytes);

  std::vector<Piece> pieces;
  std::vector<int64_t> inArena(steps);  // at each step
  for (int begin = 0; begin < steps; begin = pieces.back().end) {
    int64_t outside = liveBefore[begin];
    int64_t arena = 0;
    int farthest = begin + 1;
    for (int last = begin; last < steps && liveBefore[begin] + arena <= budget; ++last) {
      outside += born[last];
      inArena[last] = 0;
      for (const int dead : deaths[last]) {
        const Buffer& buffer = buffers[dead];
        if (buffer.firstStep < begin) continue;
        outside -= buffer.bytes;
        for (int step = buffer.firstStep; step <= last; ++step)
          arena = std::max(arena, inArena[step] += buffer.bytes);
      }
      if (outside + arena <= budget) farthest = last + 1;
    }
    pieces.push_back({begin, farthest});
  }
  return pieces;
}

MemoryPlan planMemory(const Executable& executable, Piece piece) {
  const std::vector<Buffer>& buffers = executable.buffers;
  const auto endsHere = [&](const Buffer& buffer) {
    return !buffer.isResult && piece.holds(std::max(buffer.lastStep, 0));
  };
  MemoryPlan plan;
  std::vector<int> inner;
  for (int i = 0; i < count(buffers); ++i) {
    if (piece.holds(buffers[i].firstStep)) {
      (endsHere(buffers[i]) ? inner : plan.allocated).push_back(i);
    } else if (endsHere(buffers[i]) && !buffers[i].isArgument()) {
      plan.freed.push_back(i);
    }
  }
  for (const Argument& argument : executable.arguments) {
    if (argument.parameter >= 0 && endsHere(buffers[argument.buffer]))
      plan.freedParameters.push_back(argument.parameter);
  }
  const std::vector<int64_t> offsets = layOutScratch(mapped(inner, [&](int i) {
    return Lifetime{buffers[i].firstStep, buffers[i].lastStep,
                    roundUp(buffers[i].bytes, kBufferAlignment)};
  }));
  plan.arena = mapped(positions(inner), [&](int i) {
    return MemoryPlan::Slot{inner[i], offsets[i]};
  });
  plan.arenaBytes = offsets.back();
  return plan;
}

}  // namespace braze::frontend
