#include "codegen/check_overwrites.h"

#include "csrc/base/check.h"
#include "csrc/base/containers.h"

namespace braze {
namespace {

/// Whether all that depends on the old contents of the buffer is stored by the threads of `write`.
/// Other threads may then read it too late, since nothing comes of what they read.
bool onlyWritersUse(const ValueGraph& graph, const Value& write) {
  std::vector<bool> tainted(graph.size());
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Value& value = graph[id];
    const auto isTainted = [&](ValueId other) { return tainted[other]; };
    tainted[id] = (value.kind == Value::Kind::Read && value.which == write.which) ||
                  anyOf(value.operands, isTainted) || anyOf(value.after, isTainted);
    const bool escapes =
        value.sink >= 0 || value.kind == Value::Kind::Scan || value.kind == Value::Kind::Check;
    const bool isSibling = contains(graph.results, id) && value.predicate == write.predicate;
    if (tainted[id] && escapes && !isSibling) return false;
  }
  return true;
}

}  // namespace

bool overwritesInput(const ValueGraph& graph, ValueId write) {
  return graph[write].kind == Value::Kind::Write &&
         graph.buffers[graph[write].which].space == Buffer::Space::Input;
}

void checkOverwrites(const ValueGraph& graph, const Loops& loops) {
  std::vector<int> sharedLoops;
  for (const ValueId id : graph.results) {
    if (!overwritesInput(graph, id)) continue;
    const Value& write = graph[id];
    const std::string& name = graph.buffers[write.which].name;
    bool isRead = false;
    for (ValueId other = 0; other < graph.size(); ++other) {
      const Value& read = graph[other];
      if (read.kind != Value::Kind::Read || read.which != write.which) continue;
      check<ScheduleError>(read.index == write.index,
                           "{} is written, and read at other positions too", name);
      isRead = true;
    }
    const bool hasIdleThreads =
        !loops.select(loopSetOf(write.bound) & ~write.index.loops(), isParallel).empty();
    check<ScheduleError>(!isRead || !hasIdleThreads || onlyWritersUse(graph, write),
                         "{} is written by one thread while others need its old value", name);

    const std::vector<int> serial =
        filtered(write.bound, [&](int loop) { return isSerial(loops[loop].type); });
    if (sharedLoops.empty()) sharedLoops = serial;
    check<ScheduleError>(serial.empty() || serial == sharedLoops,
                         "all written inputs need the same serial loops");
  }
}

}  // namespace braze
