#pragma once

#include <memory>

namespace torch::jit {
struct Function;
}  // namespace torch::jit

namespace braze::frontend {

/// A function that is fused from its first call and runs with eager's meaning. Whatever reads its
/// graph, to save, trace or inline it, sees that of `source`, which must outlive it.
[[nodiscard]] std::unique_ptr<torch::jit::Function> fuseFunction(torch::jit::Function& source);

}  // namespace braze::frontend
