#include "frontend/call/failure.h"

#include <c10/util/Exception.h>

#include <new>

#include "runtime/faults.h"
#include "runtime/options.h"
#include "runtime/replay.h"

namespace braze::frontend {

std::string absorbFailure(const Fusion* fusion, c10::Device device) {
  try {
    throw;
  } catch (const c10::Error&) {
    throw;  // PyTorch's own, such as out of memory, which eager would meet too
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const PartialCallError&) {
    throw;
  } catch (const std::exception& failure) {
    if (options().strict) throw;
    const std::string cause = failure.what();
    std::string message = "Braze failed, and computes this result without its kernels: " + cause;
    const std::string path =
        fusion != nullptr ? saveReplay(*fusion, device.is_cuda() ? device.index() : kEmulator) : "";
    if (!path.empty()) message += "\nTo see it again: python -m braze replay " + path;
    warnOnce(cause, message);
    return cause;
  }
}

}  // namespace braze::frontend
