#include <cuda.h>

#include <algorithm>
#include <span>

#include "test/mock_driver/graphs.h"

braze::test::MockDriver mockDriver;

namespace {

int attributeOf(CUdevice_attribute which) {
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return 9;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return 0;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return 132;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return 2048;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return 32;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return 65536;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return 228 * 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return 227 * 1024;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 60 << 20;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return 6016;
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return mockDriver.reportsClocks ? 3'201'000 : 0;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: return mockDriver.reportsClocks ? 1'980'000 : 0;
    case CU_DEVICE_ATTRIBUTE_MPS_ENABLED: return mockDriver.underMps ? 1 : 0;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE:
      return mockDriver.exclusive ? CU_COMPUTEMODE_EXCLUSIVE_PROCESS : CU_COMPUTEMODE_DEFAULT;
    default: return 1;
  }
}

}  // namespace

CUresult cuDriverGetVersion(int* version) { return give(version, mockDriver.version); }

CUresult cuDeviceGetCount(int* count) { return give(count, 1); }

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice) {
  return give(value, attributeOf(which));
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction) {
  return give(value, which == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction, int,
                                                     size_t sharedBytes) {
  const auto fitting = static_cast<int>(size_t{228} * 1024 / (sharedBytes + 1024));
  return give(blocks, std::min(mockDriver.residentBlocks, fitting));
}

CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction, const CUlaunchConfig*) {
  return give(clusters, 16);
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return give(context, static_cast<CUcontext>(mockDriver.context));
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return give(&mockDriver.context, static_cast<void*>(context));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  return give(context, reinterpret_cast<CUcontext>(&mockDriver));
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return give(device, mockDriver.context == &mockDriver ? 0 : mockDriver.deviceOfOtherContexts);
}

CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus* status) {
  return give(status, mockDriver.captures ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                          : CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void** extra) {
  if (captureLaunch(function, arguments, extra)) return CUDA_SUCCESS;
  braze::test::MockLaunch launch{static_cast<int>(config->gridDimX)};
  launch.sharedBytes = static_cast<int>(config->sharedMemBytes);
  for (const CUlaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
      launch.clusterBlocks = static_cast<int>(attribute.value.clusterDim.x);
    } else if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
      launch.cooperative = attribute.value.cooperative != 0;
    } else if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
      launch.startsEarly = attribute.value.programmaticStreamSerializationAllowed != 0;
    }
  }
  if (launch.cooperative && mockDriver.refusesCooperative) {
    return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
  }
  mockDriver.launches.push_back(launch);
  mockDriver.contextOfLastLaunch = mockDriver.context;
  return CUDA_SUCCESS;
}

// All the others succeed, and leave their results as they were.
extern "C" CUresult succeed() { return CUDA_SUCCESS; }
#define QUOTE(text) #text
#define SUCCEEDS(name) asm(".globl " QUOTE(name) "\n.set " QUOTE(name) ", succeed");

// clang-format off
SUCCEEDS(cuInit) SUCCEEDS(cuGetErrorString) SUCCEEDS(cuDeviceGet)
SUCCEEDS(cuDeviceGetName) SUCCEEDS(cuDeviceGetUuid) SUCCEEDS(cuThreadExchangeStreamCaptureMode)
SUCCEEDS(cuModuleLoadData) SUCCEEDS(cuModuleUnload) SUCCEEDS(cuModuleGetFunction)
SUCCEEDS(cuFuncSetAttribute) SUCCEEDS(cuMemAlloc) SUCCEEDS(cuMemFree) SUCCEEDS(cuMemGetInfo)
SUCCEEDS(cuMemcpy) SUCCEEDS(cuMemsetD8) SUCCEEDS(cuStreamCreate) SUCCEEDS(cuStreamDestroy)
SUCCEEDS(cuStreamSynchronize) SUCCEEDS(cuEventCreate) SUCCEEDS(cuEventDestroy)
SUCCEEDS(cuEventRecord) SUCCEEDS(cuEventElapsedTime) SUCCEEDS(cuTensorMapEncodeTiled)
SUCCEEDS(cuGraphNodeGetType) SUCCEEDS(cuGraphMemcpyNodeGetParams) SUCCEEDS(cuGraphMemsetNodeGetParams)
SUCCEEDS(cuGraphExecMemcpyNodeSetParams) SUCCEEDS(cuGraphExecMemsetNodeSetParams)
SUCCEEDS(cuKernelGetParamInfo) SUCCEEDS(cuStreamGetGreenCtx)
