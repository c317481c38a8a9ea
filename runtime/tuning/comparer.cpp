#include "runtime/tuning/comparer.h"

#include <array>

#include "csrc/base/arithmetic.h"
#include "csrc/base/check.h"
#include "csrc/base/containers.h"

namespace braze {

std::string_view compareKernelText();

namespace {

constexpr int kThreads = 256;
constexpr int64_t kBlocksPerMultiprocessor = 16;

int64_t fractionBits(DataType dtype) {
  switch (dtype) {
    case DataType::Float8E5M2: return 2;
    case DataType::Float8E4M3: return 3;
    case DataType::BFloat16: return 7;
    case DataType::Float16: return 10;
    case DataType::Float32: return 23;
    case DataType::Float64: return 52;
    default: return 0;
  }
}

}  // namespace

Comparer::Comparer(Device& device) : device_(device), flag_(device.allocate(sizeof(int))) {
  const BuiltKernel built = device.kernels({&code()})[0];
  check<InternalError>(built.kernel != nullptr, "{}", built.error);
  kernel_ = built.kernel;
}

const KernelCode& Comparer::code() {
  static const KernelCode compare{"compare", std::string(compareKernelText()),
                                  std::vector<int>(8, sizeof(int64_t))};
  return compare;
}

std::optional<int> Comparer::firstFailure(const std::vector<Comparison>& comparisons) const {
  void* flag = flag_.get();
  device_.fill(flag, 0, sizeof(int));
  for (int i = 0; i < count(comparisons); ++i) {
    Comparison next = comparisons[i];
    int64_t words = next.bytes / 8;
    int64_t width = int64_t{8} * sizeOf(next.dtype);
    int64_t fraction = fractionBits(next.dtype);
    std::array<void*, 8> arguments = {&next.expected,  &next.actual,      &words, &width, &fraction,
                                      &next.tolerance, &next.typicalSize, &flag};
    const int64_t most = kBlocksPerMultiprocessor * device_.description().multiprocessors;
    const LaunchShape shape{.blocks = std::clamp<int64_t>(ceilDiv(words, kThreads), 1, most),
                            .threads = kThreads};
    std::ignore = kernel_->launch(shape, arguments.data(), nullptr);
    int differs = 0;
    device_.copy(&differs, flag, sizeof(differs));
    if (differs != 0) return i;
  }
  return std::nullopt;
}

}  // namespace braze
