#pragma once

#include "runtime/cuda/driver.h"

namespace braze {

/// The driver's functions that read and change the nodes of graphs. They need CUDA 12.4.
struct GraphDriver {
  const SharedLibrary& library = driver().library;

  BRAZE_IMPORT(cuGraphGetNodes);
  BRAZE_IMPORT(cuGraphNodeGetType);
  BRAZE_IMPORT(cuGraphKernelNodeGetParams);
  BRAZE_IMPORT(cuGraphMemcpyNodeGetParams);
  BRAZE_IMPORT(cuGraphMemsetNodeGetParams);
  BRAZE_IMPORT(cuGraphExecKernelNodeSetParams);
  BRAZE_IMPORT(cuGraphExecMemcpyNodeSetParams);
  BRAZE_IMPORT(cuGraphExecMemsetNodeSetParams);
  BRAZE_IMPORT(cuFuncGetParamInfo);
  BRAZE_IMPORT(cuKernelGetParamInfo);
  BRAZE_IMPORT(cuStreamGetGreenCtx);

  /// The headers of CUDA 12 and 13 give its plain name to different functions.
  using GetCaptureInfo = CUresult (*)(CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*,
                                      const CUgraphNode**, size_t*);
  GetCaptureInfo getCaptureInfo = library.find<GetCaptureInfo>("cuStreamGetCaptureInfo_v2");
};

inline constexpr int kFirstDriverWithReadableNodes = 12040;

[[nodiscard]] inline const GraphDriver& graphDriver() {
  static const GraphDriver functions;
  return functions;
}

}  // namespace braze
