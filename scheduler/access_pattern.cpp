#include "scheduler/access_pattern.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace braze {

AccessPattern::AccessPattern(const Work& work, const Access& access, DimSet dims)
    : varies((access.dims & dims) != 0),
      elementBytes(access.elementBytes),
      alignment(access.alignment) {
  int64_t expected = 0;
  bool first = true;
  for (auto dim = work.order.rbegin(); dim != work.order.rend(); ++dim) {
    const int64_t step = access.strides[*dim];
    const int64_t extent = work.domain.dims[*dim].extent;
    const bool irregular = step == Access::kIrregular;
    const bool isMerged = (dims & dimBit(*dim)) != 0;
    if (isMerged) {
      if (std::exchange(first, false)) expected = stride = step;
      breaks += step != expected || irregular ? 1 : 0;
      expected = irregular ? step : step * extent;
      run *= breaks == 0 ? extent : 1;
    }
    if (!irregular && (!isMerged || breaks > 0))
      alignment = static_cast<int>(std::gcd(step * elementBytes, alignment));
  }
}

bool AccessPattern::serves(int64_t vector) const {
  const bool isAligned = alignment >= std::min<int64_t>(vector * elementBytes, kMaxAlignment);
  return staysInRun(vector) && (stride == 0 || (isDense() && isAligned));
}

bool AccessPattern::servesUnaligned(int64_t vector) const {
  return isDense() && staysInRun(vector) && Window::paysUnaligned(vector, elementBytes);
}

bool runsAlong(const Work& work, const Access& access, DimSet dims) {
  const int64_t step = std::abs(AccessPattern(work, access, dims).stride);
  const auto isShorter = [&](int64_t stride) { return stride != 0 && std::abs(stride) < step; };
  return step != 0 && step <= kMaxAlignment / access.elementBytes &&
         std::ranges::none_of(access.strides, isShorter);
}

bool isAlignedByPeeling(const Work& work, const Access& access, int64_t vector) {
  const DimSet all = work.domain.dimsWith(Dim::Role::Row) | work.domain.dimsWith(Dim::Role::Column);
  const AccessPattern flat(work, access, all);
  return flat.isDense() && flat.breaks == 0 && flat.serves(vector);
}

std::optional<Window> windowFor(const Work& work, const Access& access, DimSet dims,
                                int64_t vector) {
  if (access.writes || vector == 1) return std::nullopt;
  int64_t low = access.shift;
  int64_t high = access.shift;
  int64_t aligned = access.unshiftedAlignment / access.elementBytes;
  int64_t left = vector;
  for (auto dim = work.order.rbegin(); dim != work.order.rend(); ++dim) {
    const int64_t stride = access.strides[*dim];
    const int64_t extent = work.domain.dims[*dim].extent;
    const bool isCovered = left > 1 && (dims & dimBit(*dim)) != 0;
    const int64_t lanes = isCovered ? std::min(left, extent) : 1;
    const bool isOutermost = (dims &= ~dimBit(*dim)) == 0;
    if (isCovered && (stride == Access::kIrregular ||
                      (!isOutermost && (extent % lanes != 0 || left % lanes != 0))))
      return std::nullopt;
    (stride < 0 ? low : high) += stride * (lanes - 1);
    if (lanes < extent && stride != Access::kIrregular) aligned = std::gcd(aligned, stride * lanes);
    left /= lanes;
  }
  const Window window = Window::covering(low, high, std::max<int64_t>(aligned, 1));
  return Window::pays(window.vectors, vector) ? std::optional(window) : std::nullopt;
}

}  // namespace braze
