#pragma once

#include <cuda.h>

#include <memory>

#include "runtime/system/shared_library.h"

namespace braze {

/// The functions of the CUDA driver, which is opened at run time.
struct Driver {
  SharedLibrary library{{"libcuda.so.1"}};

  BRAZE_IMPORT(cuInit);
  BRAZE_IMPORT(cuDriverGetVersion);
  BRAZE_IMPORT(cuGetErrorString);
  BRAZE_IMPORT(cuDeviceGetCount);
  BRAZE_IMPORT(cuDeviceGet);
  BRAZE_IMPORT(cuDeviceGetName);
  BRAZE_IMPORT(cuDeviceGetUuid);
  BRAZE_IMPORT(cuDeviceGetAttribute);
  BRAZE_IMPORT(cuDevicePrimaryCtxRetain);
  BRAZE_IMPORT(cuCtxGetCurrent);
  BRAZE_IMPORT(cuCtxSetCurrent);
  BRAZE_IMPORT(cuCtxGetDevice);
  BRAZE_IMPORT(cuThreadExchangeStreamCaptureMode);

  BRAZE_IMPORT(cuModuleLoadData);
  BRAZE_IMPORT(cuModuleUnload);
  BRAZE_IMPORT(cuModuleGetFunction);
  BRAZE_IMPORT(cuFuncGetAttribute);
  BRAZE_IMPORT(cuFuncSetAttribute);
  BRAZE_IMPORT(cuOccupancyMaxActiveBlocksPerMultiprocessor);
  BRAZE_IMPORT(cuOccupancyMaxActiveClusters);
  BRAZE_IMPORT(cuLaunchKernelEx);
  BRAZE_IMPORT(cuTensorMapEncodeTiled);

  BRAZE_IMPORT(cuMemAlloc);
  BRAZE_IMPORT(cuMemFree);
  BRAZE_IMPORT(cuMemGetInfo);
  BRAZE_IMPORT(cuMemcpy);
  BRAZE_IMPORT(cuMemsetD8);

  BRAZE_IMPORT(cuStreamCreate);
  BRAZE_IMPORT(cuStreamDestroy);
  BRAZE_IMPORT(cuStreamSynchronize);
  BRAZE_IMPORT(cuStreamIsCapturing);
  BRAZE_IMPORT(cuStreamBeginCapture);
  BRAZE_IMPORT(cuStreamEndCapture);
  BRAZE_IMPORT(cuGraphInstantiateWithFlags);
  BRAZE_IMPORT(cuGraphLaunch);
  BRAZE_IMPORT(cuGraphDestroy);
  BRAZE_IMPORT(cuGraphExecDestroy);
  BRAZE_IMPORT(cuEventCreate);
  BRAZE_IMPORT(cuEventDestroy);
  BRAZE_IMPORT(cuEventRecord);
  BRAZE_IMPORT(cuEventElapsedTime);
};

/// A handle of the driver's, with the function that destroys it.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, CUresult (*)(Handle)>;

/// Opened and initialised. Throws Error if there is no driver, or no GPU.
[[nodiscard]] const Driver& driver();

/// The newest CUDA that the driver serves: 12040 for 12.4.
[[nodiscard]] int driverVersion();

[[noreturn]] void failCuda(CUresult result, const char* what);

/// Throws InternalError, which says that Braze could not do `what`, unless `result` is a success.
inline void checkCuda(CUresult result, const char* what) {
  if (result != CUDA_SUCCESS) failCuda(result, what);
}

/// Makes a context current on this thread, and then puts back the one that was. A thread that had
/// none keeps this one, as it would after any call of the CUDA runtime.
class CurrentContext {
 public:
  CurrentContext(const Driver& cuda, CUcontext context) : cuda_(cuda) {
    CUcontext current = nullptr;
    cuda.cuCtxGetCurrent(&current);
    if (current == context) return;
    cuda.cuCtxSetCurrent(context);
    previous_ = current;
  }
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
  ~CurrentContext() {
    if (previous_ != nullptr) cuda_.cuCtxSetCurrent(previous_);
  }

 private:
  const Driver& cuda_;
  CUcontext previous_ = nullptr;
};

/// For calls that are no part of a graph under capture, which CUDA would otherwise take for errors.
class OutsideCapture {
 public:
  explicit OutsideCapture(CUcontext context) : current_(driver(), context) { exchange(); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;
  ~OutsideCapture() { exchange(); }

 private:
  void exchange() { driver().cuThreadExchangeStreamCaptureMode(&mode_); }

  CurrentContext current_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace braze
