#include "runtime/cuda/driver.h"

#include <memory>

#include "csrc/base/check.h"

namespace braze {
namespace {

const char* reasonFor(CUresult result, const Driver& cuda) {
  const char* reason = nullptr;
  cuda.cuGetErrorString(result, &reason);
  return reason != nullptr ? reason : "unknown error";
}

}  // namespace

const Driver& driver() {
  static const Driver* const cuda = [] {
    auto opened = std::make_unique<Driver>();
    const CUresult result = opened->cuInit(0);
    check(result == CUDA_SUCCESS, "the CUDA driver does not start: {}", reasonFor(result, *opened));
    return opened.release();
  }();
  return *cuda;
}

int driverVersion() {
  int version = 0;
  checkCuda(driver().cuDriverGetVersion(&version), "tell its version");
  return version;
}

void failCuda(CUresult result, const char* what) {
  fail<InternalError>("CUDA cannot {}: {}", what, reasonFor(result, driver()));
}

}  // namespace braze
