#include "scheduler/library_products.h"

#include <algorithm>
#include <optional>

#include "csrc/analysis/products.h"
#include "csrc/base/containers.h"
#include "csrc/ir/match.h"
#include "scheduler/candidates.h"
#include "scheduler/limits.h"
#include "scheduler/plan.h"

namespace braze {
namespace {

// What cuBLAS reaches at its best, so that a mistake favours it. Times are in microseconds.
constexpr double kLibraryLaunch = 2.5;
constexpr double kLibraryTermsPerCycle = 1450;
constexpr double kUsableBandwidth = 0.85;
constexpr double kPassLaunch = 1.5;
// How far the cost model may flatter a kernel of Braze.
constexpr double kErrorFactor = 1.1;
constexpr double kErrorMicroseconds = 1;
/// The only architecture on which the tensor-core kernels were compared with it.
constexpr int kMeasuredArchitecture = 90;
constexpr int64_t kMostVectors = 4;
constexpr int64_t kLeastTiledSums = int64_t{1} << 20;

struct ProductSize {
  int64_t sums;
  int64_t depth;
  int64_t fewerRows;  ///< of the two factors
  int elementBytes;
};

ProductSize sizeOf(const Fusion& fusion, const MatrixProduct& product) {
  const Node& sum = fusion[product.sum];
  const auto rows = [&](int side) {
    return product.freeAxes[side] < 0 ? 1 : sum.logical[product.freeAxes[side]].extent.value();
  };
  return {sum.elements(), sum.reducedElements(), std::min(rows(0), rows(1)),
          sizeOf(fusion[product.factors[0]].dtype)};
}

bool hasFewRows(const ProductSize& size) { return size.fewerRows <= kMostVectors; }

/// What can be told without a plan.
bool mayWin(const Fusion& fusion, TensorId sum, const DeviceDescription& device) {
  const std::optional<MatrixProduct> product = matchProduct(fusion, sum);
  if (!product) return false;
  const ProductSize size = sizeOf(fusion, *product);
  if (hasFewRows(size)) return std::min(size.depth, size.sums / size.fewerRows) >= kLeastMatrixSide;
  return suitsTensorCores(fusion, *product) && size.sums >= kLeastTiledSums &&
         device.architecture == kMeasuredArchitecture;
}

/// Whether a kernel does more to its product than a library does, which adds a bias.
bool hasEpilogue(const Fusion& kernel) {
  int operations = 0;
  for (TensorId id = 0; id < kernel.size(); ++id) {
    const Node& node = kernel[id];
    if (!node.is<op::Elementwise>() || node.rank() == 0) continue;
    const bool addsBias = applies(node, ElementOp::Add) && anyOf(node.operands, [&](TensorId term) {
                            return kernel[term].elements() < node.elements();
                          });
    operations += !addsBias && !converts(node);
  }
  return operations > 1;  // the product has one of its own
}

class Judge {
 public:
  Judge(const Fusion& concrete, const DeviceDescription& device)
      : device_(device), plan_(choosePlan(concrete, device)) {
    for (const Segment& segment : plan_.segments) {
      const Fusion& kernel = segment.schedule.fusion();
      std::vector<MatrixProduct>& products = products_.emplace_back();
      for (TensorId id = 0; id < kernel.size(); ++id) {
        if (const auto product = matchProduct(kernel, id)) products.push_back(*product);
      }
    }
  }

  /// Passes renumber tensors, so products are known by their sizes.
  [[nodiscard]] bool wins(const ProductSize& size) const {
    bool found = false;
    for (int i = 0; i < count(products_); ++i) {
      const auto isIt = [&](const MatrixProduct& product) {
        const ProductSize other = sizeOf(plan_.segments[i].schedule.fusion(), product);
        return other.sums == size.sums && other.depth == size.depth;
      };
      if (!anyOf(products_[i], isIt)) continue;
      if (!kernelWins(i, size)) return false;
      found = true;
    }
    return found;
  }

 private:
  [[nodiscard]] bool kernelWins(int position, const ProductSize& size) const {
    const Fusion& kernel = plan_.segments[position].schedule.fusion();
    const RankedTiling best = rankTilings(kernel, device_, Sizes::Class).tilings.at(0);
    const Work& work = *best.work;
    if (hasFewRows(size)) return best.tiling.strategy == "matrix_vector";
    if (!best.tiling.product || best.tiling.product->cores == TensorCores::None ||
        !hasEpilogue(kernel) || feedsOtherPass(position))
      return false;

    const auto sums = static_cast<double>(size.sums);
    const double resultBytes = sums * size.elementBytes;
    double productBytes = resultBytes;
    double passBytes = resultBytes;
    for (const Access& access : work.accesses)
      ((access.dims & work.products[0].depthDims()) != 0 ? productBytes : passBytes) +=
          access.bytes;
    const double bandwidth = device_.bytesPerMicrosecond * kUsableBandwidth;
    const double multiplying = sums * static_cast<double>(size.depth) / kLibraryTermsPerCycle /
                               device_.multiprocessors / device_.cyclesPerMicrosecond;
    return best.microseconds * kErrorFactor + kErrorMicroseconds <
           kLibraryLaunch + std::max(multiplying, productBytes / bandwidth) + kPassLaunch +
               passBytes / bandwidth;
  }

  /// Whether a later kernel, such as a norm, could take the epilogue for nothing.
  [[nodiscard]] bool feedsOtherPass(int position) const {
    for (int later = position + 1; later < count(products_); ++later) {
      const auto isRead = [&](const BufferRef& output) {
        return contains(plan_.segments[later].inputs, output);
      };
      if (products_[later].empty() && anyOf(plan_.segments[position].outputs, isRead)) return true;
    }
    return false;
  }

  const DeviceDescription& device_;
  Plan plan_;
  std::vector<std::vector<MatrixProduct>> products_;  ///< of each kernel
};

}  // namespace

std::vector<TensorId> productsForLibrary(const Fusion& concrete, const std::vector<TensorId>& sums,
                                         const DeviceDescription& device) {
  std::vector<TensorId> hopeless =
      filtered(sums, [&](TensorId sum) { return !mayWin(concrete, sum, device); });
  if (!hopeless.empty()) return hopeless;
  const Judge judge(concrete, device);
  return filtered(sums, [&](TensorId sum) {
    return !judge.wins(sizeOf(concrete, matchProduct(concrete, sum).value()));
  });
}

}  // namespace braze
