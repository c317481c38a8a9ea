#include "runtime/first_shapes.h"

#include <mutex>
#include <unordered_map>

#include "csrc/base/containers.h"

namespace braze {
namespace {

constexpr int64_t kLeastElements = int64_t{1} << 21;
constexpr int kShapesOfOneForm = 2;
constexpr size_t kMostForms = 1 << 14;

size_t hashWithoutSizes(const Fusion& fusion) {
  size_t hash = 0;
  for (TensorId id = 0; id < fusion.size(); ++id) {
    const Node& node = fusion[id];
    const auto* elementwise = node.as<op::Elementwise>();
    hash = mixHash(mixHash(hash, node.op.index()),
                   elementwise != nullptr ? static_cast<size_t>(elementwise->op) : 0);
    hash = mixHash(mixHash(hash, static_cast<size_t>(node.dtype)), node.logical.size());
    for (const TensorId operand : node.operands) hash = mixHash(hash, operand);
  }
  return hash;
}

}  // namespace

bool claimExactKernels(const Fusion& fusion) {
  if (fusion.elementsOfLargestTensor() < kLeastElements) return false;
  size_t sizes = 0;
  for (TensorId id = 0; id < fusion.size(); ++id) {
    for (const IterDomain& axis : fusion[id].logical) sizes = mixHash(sizes, axis.extent.hash());
  }

  static std::mutex mutex;
  static auto& shapesSeen =
      *new std::unordered_map<size_t, std::vector<size_t>>;  // calls may outlive statics
  const size_t form = hashWithoutSizes(fusion);
  const std::lock_guard lock(mutex);
  if (shapesSeen.size() == kMostForms && !shapesSeen.contains(form)) return false;
  std::vector<size_t>& shapes = shapesSeen[form];
  if (count(shapes) < kShapesOfOneForm) addUnique(shapes, sizes);
  return contains(shapes, sizes);
}

}  // namespace braze
