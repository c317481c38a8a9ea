#include "runtime/executable/cuda_graph.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "csrc/base/containers.h"
#include "runtime/executable/graph_driver.h"
#include "runtime/stats.h"

namespace braze {

CudaGraph::CudaGraph(CapturedGraph captured, std::vector<std::vector<Relocation>> relocations)
    : captured_(std::move(captured)), relocations_(std::move(relocations)) {
  CUgraphExec executable = nullptr;
  checkCuda(driver().cuGraphInstantiateWithFlags(&executable, captured_.graph.get(), 0),
            "instantiate a graph");
  executable_ = {executable, driver().cuGraphExecDestroy};
  driver().cuCtxGetCurrent(&context_);
}

CudaGraph::~CudaGraph() {
  const OutsideCapture outside(context_);
  executable_.reset();
  captured_.graph.reset();
}

bool CudaGraph::launch(std::span<const uint64_t> bases, void* stream) {
  const CurrentContext current(driver(), context_);
  const std::lock_guard lock(mutex_);
  if (!std::ranges::equal(bases, bases_) && !repoint(bases)) return false;
  if (driver().cuGraphLaunch(executable_.get(), static_cast<CUstream>(stream)) != CUDA_SUCCESS)
    return false;
  increment(Counter::Replays);
  return true;
}

bool CudaGraph::repoint(std::span<const uint64_t> bases) {
  const auto hasMoved = [&](const Relocation& relocation) {
    return bases_.empty() || bases[relocation.base] != bases_[relocation.base];
  };
  for (size_t i = 0; i < relocations_.size(); ++i) {
    if (!anyOf(relocations_[i], hasMoved)) continue;
    GraphNode& node = captured_.nodes[i];
    for (const Relocation& relocation : relocations_[i]) {
      const uint64_t word = bases[relocation.base] + relocation.addend;
      std::memcpy(&node.bytes[relocation.offset], &word, relocation.bytes);
    }
    if (update(node) != CUDA_SUCCESS) {
      bases_.clear();
      return false;
    }
  }
  bases_.assign(bases.begin(), bases.end());
  return true;
}

CUresult CudaGraph::update(GraphNode& node) {
  const GraphDriver& cuda = graphDriver();
  void* bytes = node.bytes.data();
  if (node.type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    return cuda.cuGraphExecMemcpyNodeSetParams(executable_.get(), node.handle,
                                               static_cast<CUDA_MEMCPY3D*>(bytes), context_);
  }
  if (node.type == CU_GRAPH_NODE_TYPE_MEMSET) {
    return cuda.cuGraphExecMemsetNodeSetParams(
        executable_.get(), node.handle, static_cast<CUDA_MEMSET_NODE_PARAMS*>(bytes), context_);
  }
  size_t size = node.bytes.size();
  std::array<void*, 5> buffer = {CU_LAUNCH_PARAM_BUFFER_POINTER, bytes, CU_LAUNCH_PARAM_BUFFER_SIZE,
                                 &size, CU_LAUNCH_PARAM_END};
  std::vector<void*> arguments =
      mapped(node.parameters,
             [&](const GraphNode::Parameter& each) -> void* { return &node.bytes[each.offset]; });
  CUDA_KERNEL_NODE_PARAMS launch = node.launch;
  if (arguments.empty()) {
    launch.extra = buffer.data();
  } else {
    launch.kernelParams = arguments.data();
  }
  return cuda.cuGraphExecKernelNodeSetParams(executable_.get(), node.handle, &launch);
}

}  // namespace braze
