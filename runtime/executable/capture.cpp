#include "runtime/executable/capture.h"

#include <cstring>
#include <span>
#include <tuple>
#include <utility>

#include "csrc/base/containers.h"
#include "runtime/executable/graph_driver.h"

namespace braze {
namespace {

thread_local bool capturing = false;

void assignBytes(GraphNode& node, const void* source, size_t bytes) {
  const auto* first = static_cast<const std::byte*>(source);
  node.bytes.assign(first, first + bytes);
}

void readBuffer(GraphNode& node, void* const* options) {
  const void* buffer = nullptr;
  size_t bytes = 0;
  for (; options[0] != CU_LAUNCH_PARAM_END; options += 2) {
    if (options[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = options[1];
    if (options[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) bytes = *static_cast<size_t*>(options[1]);
  }
  assignBytes(node, buffer, bytes);
}

void readParameters(GraphNode& node, void* const* arguments) {
  const GraphDriver& cuda = graphDriver();
  for (size_t i = 0;; ++i) {
    GraphNode::Parameter found{};
    const CUresult result =
        node.launch.func != nullptr
            ? cuda.cuFuncGetParamInfo(node.launch.func, i, &found.offset, &found.bytes)
            : cuda.cuKernelGetParamInfo(node.launch.kern, i, &found.offset, &found.bytes);
    if (result == CUDA_ERROR_INVALID_VALUE && i > 0) return;  // past the last
    checkCuda(result, "describe a kernel's parameters");
    node.parameters.push_back(found);
    node.bytes.resize(std::max(node.bytes.size(), found.offset + found.bytes));
    std::memcpy(&node.bytes[found.offset], arguments[i], found.bytes);
  }
}

void readKernel(GraphNode& node) {
  checkCuda(graphDriver().cuGraphKernelNodeGetParams(node.handle, &node.launch), "read a node");
  void* const* options = std::exchange(node.launch.extra, nullptr);
  void* const* arguments = std::exchange(node.launch.kernelParams, nullptr);
  if (options != nullptr) {
    readBuffer(node, options);
  } else if (arguments != nullptr) {
    readParameters(node, arguments);
  }
}

template <class Description>
void readDescription(GraphNode& node, CUresult (*get)(CUgraphNode, Description*)) {
  Description description;
  std::memset(&description, 0, sizeof description);  // its padding is compared too
  checkCuda(get(node.handle, &description), "read a node");
  assignBytes(node, &description, sizeof description);
}

GraphNode readNode(CUgraphNode handle) {
  const GraphDriver& cuda = graphDriver();
  GraphNode node{handle};
  checkCuda(cuda.cuGraphNodeGetType(handle, &node.type), "read a node");
  switch (node.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: readKernel(node); break;
    case CU_GRAPH_NODE_TYPE_MEMCPY: readDescription(node, cuda.cuGraphMemcpyNodeGetParams); break;
    case CU_GRAPH_NODE_TYPE_MEMSET: readDescription(node, cuda.cuGraphMemsetNodeGetParams); break;
    default: break;
  }
  return node;
}

size_t nodesIn(CUgraph graph) {
  size_t nodes = 0;
  checkCuda(graphDriver().cuGraphGetNodes(graph, nullptr, &nodes), "count a graph's nodes");
  return nodes;
}

}  // namespace

bool GraphNode::staysOnDevice() const {
  if (type != CU_GRAPH_NODE_TYPE_MEMCPY) {
    return type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMSET ||
           type == CU_GRAPH_NODE_TYPE_EMPTY;
  }
  CUDA_MEMCPY3D copy;
  std::memcpy(&copy, bytes.data(), sizeof copy);
  return copy.srcMemoryType == CU_MEMORYTYPE_DEVICE && copy.dstMemoryType == CU_MEMORYTYPE_DEVICE;
}

bool GraphNode::isLike(const GraphNode& other) const {
  const auto fieldsOf = [](const GraphNode& node) {
    const CUDA_KERNEL_NODE_PARAMS& launch = node.launch;
    return std::tuple(node.type, node.bytes.size(), launch.func, launch.kern, launch.gridDimX,
                      launch.gridDimY, launch.gridDimZ, launch.blockDimX, launch.blockDimY,
                      launch.blockDimZ, launch.sharedMemBytes);
  };
  return fieldsOf(*this) == fieldsOf(other);
}

CapturedGraph::CapturedGraph(Owned<CUgraph> captured) : graph(std::move(captured)) {
  size_t size = nodesIn(graph.get());
  if (size == 0) return;
  std::vector<CUgraphNode> handles(size);
  checkCuda(graphDriver().cuGraphGetNodes(graph.get(), handles.data(), &size), "list nodes");
  nodes = mapped(handles, readNode);
}

Capture::Capture(void* stream) : stream_(static_cast<CUstream>(stream)) {
  // In the relaxed mode, no thread's calls on other streams are taken for errors.
  checkCuda(driver().cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_RELAXED), "capture");
  capturing = true;
}

Capture::~Capture() {
  if (!std::exchange(capturing, false)) return;
  CUgraph graph = nullptr;
  driver().cuStreamEndCapture(stream_, &graph);
  if (graph != nullptr) driver().cuGraphDestroy(graph);
}

std::optional<int> Capture::nodes() const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUgraph graph = nullptr;
  graphDriver().getCaptureInfo(stream_, &status, nullptr, &graph, nullptr, nullptr);
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return std::nullopt;
  return nodesIn(graph);
}

Owned<CUgraph> Capture::finish() {
  capturing = false;
  CUgraph graph = nullptr;
  checkCuda(driver().cuStreamEndCapture(stream_, &graph), "capture");
  return {graph, driver().cuGraphDestroy};
}

bool Capture::isUnderWay() { return capturing; }

void* makeCaptureStream() {
  CUstream stream = nullptr;
  checkCuda(driver().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "make a stream");
  return stream;
}

bool canReplayOn(int device, void* stream) {
  if (driverVersion() < kFirstDriverWithReadableNodes) return false;
  CUcontext primary = nullptr;
  CUcontext current = nullptr;
  CUgreenCtx green = nullptr;
  driver().cuDevicePrimaryCtxRetain(&primary, device);
  driver().cuCtxGetCurrent(&current);
  graphDriver().cuStreamGetGreenCtx(static_cast<CUstream>(stream), &green);
  return current == primary && green == nullptr;
}

}  // namespace braze
