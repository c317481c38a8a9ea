#pragma once

#include <memory>

namespace torch::jit {
struct Graph;
}  // namespace torch::jit

namespace braze::frontend {

/// Inlines calls from their graphs as written. TorchScript's own inliner takes optimised ones,
/// which differ from eager in places and have the caller's autocast mode built in.
void inlineCalls(torch::jit::Graph& graph);

/// Undoes what TorchScript's profiler, canonicaliser and tracer made of plain operators:
/// profiling nodes, prim::ConstantChunk, and arithmetic on sizes that is done in CPU tensors.
void normalize(const std::shared_ptr<torch::jit::Graph>& graph);

}  // namespace braze::frontend
