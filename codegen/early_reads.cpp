#include "codegen/early_reads.h"

#include <algorithm>

#include "codegen/memory_access.h"
#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"

namespace braze {
namespace {

using Kind = Value::Kind;

constexpr int64_t kMostRegisters = 32;
constexpr int64_t kMostBlocks = 256;

/// For each value, whether it follows from settled inputs alone, outside any serial loop.
std::vector<bool> settledValues(const ValueGraph& graph, const Loops& loops,
                                const std::vector<int>& settledInputs) {
  std::vector<bool> settled;
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Value& value = graph[id];
    const auto isSettled = [&](ValueId other) { return settled[other]; };
    const auto readsSettled = [&] {
      const Buffer& buffer = graph.buffers[value.which];
      return buffer.space == Buffer::Space::Input && contains(settledInputs, buffer.index);
    };
    settled.push_back(value.sink < 0 &&
                      !contains(std::array{Kind::Random, Kind::Scan, Kind::Product}, value.kind) &&
                      (value.kind != Kind::Read || readsSettled()) &&
                      loops.select(value.loops, isSerial).empty() &&
                      allOf(value.operands, isSettled) && allOf(value.after, isSettled));
  }
  return settled;
}

}  // namespace

std::vector<ValueId> earlyReads(const ValueGraph& graph, const Loops& loops,
                                const std::vector<int>& settledInputs) {
  // In a larger grid only the first blocks would gain, and all would pay with registers.
  const Expr& blocks = loops[Loops::kBlockIndex].extent;
  if (!blocks.isConstant() || blocks.value() > kMostBlocks) return {};
  if (settledInputs.empty() || !graph.products.empty() || !graph.tileBuffers.empty()) return {};
  const std::vector<bool> settled = settledValues(graph, loops, settledInputs);
  std::vector<ValueId> reads = filtered(
      positions(settled), [&](ValueId id) { return settled[id] && graph[id].kind == Kind::Read; });
  std::ranges::stable_sort(reads, std::greater(), [&](ValueId id) {
    return loops.select(graph[id].loops, isParallel).size();
  });
  std::vector<ValueId> early;
  int64_t registers = 0;
  for (const ValueId id : reads) {
    const Buffer& buffer = graph.buffers[graph[id].which];
    const PackedTile tile = PackedTile::of(graph[id], buffer, loops);
    registers +=
        loops.iterations(tile.outer).value() * ceilDiv(tile.width(loops) * buffer.elementBytes, 4);
    if (registers > kMostRegisters) break;
    early.push_back(id);
  }
  return early;
}

}  // namespace braze
