#include "codegen/alternate_sweeps.h"

namespace braze {

Kernel alternateSweeps(Kernel kernel, const ValueGraph& graph, const Loops& loops) {
  if (kernel.hasRing || !graph.products.empty()) return kernel;
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].kind == Value::Kind::Scan || graph[id].fill != Value::Fill::Now) return kernel;
  }
  LoopSet justSwept = 0;
  for (Statement& statement : kernel.body) {
    auto* pass = std::get_if<For>(&statement.what);
    if (pass == nullptr || !isSerial(loops[pass->loop].type)) continue;
    pass->backward = (justSwept & loopBit(pass->loop)) != 0;
    justSwept ^= loopBit(pass->loop);
  }
  return kernel;
}

}  // namespace braze
