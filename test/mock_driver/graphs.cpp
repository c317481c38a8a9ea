// Graphs of kernel nodes, which run by showing their arguments.
#include "test/mock_driver/graphs.h"

#include <deque>
#include <utility>

namespace {

using braze::test::MockNode;

struct Node : MockNode {
  size_t position;
  /// What a query of the node points into.
  std::vector<void*> pointers;
  size_t bytes;
};
using Graph = std::deque<Node>;
using Executable = std::vector<MockNode>;

Graph* captured = nullptr;

size_t parametersOf(CUfunction function) { return *reinterpret_cast<size_t*>(function); }

MockNode nodeOf(CUfunction function, void** arguments, void** extra) {
  MockNode node{function, std::vector<uint64_t>(parametersOf(function)), extra != nullptr};
  for (size_t i = 0; i < node.words.size(); ++i) {
    node.words[i] = extra != nullptr ? static_cast<uint64_t*>(extra[1])[i]
                                     : *static_cast<uint64_t*>(arguments[i]);
  }
  return node;
}

}  // namespace

bool captureLaunch(CUfunction function, void** arguments, void** extra) {
  if (captured != nullptr)
    captured->push_back({nodeOf(function, arguments, extra), captured->size()});
  return captured != nullptr;
}

CUresult cuStreamBeginCapture(CUstream, CUstreamCaptureMode) { return give(&captured, new Graph); }

CUresult cuStreamEndCapture(CUstream, CUgraph* graph) {
  return give(graph, reinterpret_cast<CUgraph>(std::exchange(captured, nullptr)));
}

extern "C" CUresult captureInfo(CUstream, CUstreamCaptureStatus* status, cuuint64_t*,
                                CUgraph* graph) asm("cuStreamGetCaptureInfo_v2");

CUresult captureInfo(CUstream, CUstreamCaptureStatus* status, cuuint64_t*, CUgraph* graph) {
  *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  return give(graph, reinterpret_cast<CUgraph>(captured));
}

CUresult cuGraphGetNodes(CUgraph handle, CUgraphNode* nodes, size_t* size) {
  Graph& graph = *reinterpret_cast<Graph*>(handle);
  for (size_t i = 0; nodes != nullptr && i < graph.size(); ++i)
    nodes[i] = reinterpret_cast<CUgraphNode>(&graph[i]);
  return give(size, graph.size());
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode handle, CUDA_KERNEL_NODE_PARAMS* launch) {
  Node& node = *reinterpret_cast<Node*>(handle);
  launch->func = static_cast<CUfunction>(node.function);
  node.bytes = node.words.size() * sizeof(uint64_t);
  if (node.takesBuffer) {
    node.pointers = {CU_LAUNCH_PARAM_BUFFER_POINTER, node.words.data(), CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &node.bytes, CU_LAUNCH_PARAM_END};
    return give(&launch->extra, node.pointers.data());
  }
  for (uint64_t& word : node.words) node.pointers.push_back(&word);
  return give(&launch->kernelParams, node.pointers.data());
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* bytes) {
  if (index >= parametersOf(function)) return CUDA_ERROR_INVALID_VALUE;
  *offset = index * sizeof(uint64_t);
  return give(bytes, sizeof(uint64_t));
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph handle, unsigned long long) {
  const Graph& graph = *reinterpret_cast<Graph*>(handle);
  return give(executable,
              reinterpret_cast<CUgraphExec>(new Executable(graph.begin(), graph.end())));
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* launch) {
  if (mockDriver.refusesUpdates) return CUDA_ERROR_INVALID_VALUE;
  ++mockDriver.updates;
  return give(
      &reinterpret_cast<Executable*>(executable)->at(reinterpret_cast<Node*>(node)->position),
      nodeOf(launch->func, launch->kernelParams, launch->extra));
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream) {
  return give(&mockDriver.lastReplay, *reinterpret_cast<Executable*>(executable));
}

CUresult cuGraphDestroy(CUgraph graph) {
  delete reinterpret_cast<Graph*>(graph);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  delete reinterpret_cast<Executable*>(executable);
  return CUDA_SUCCESS;
}
