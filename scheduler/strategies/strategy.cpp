#include "scheduler/strategies/strategy.h"

#include <algorithm>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "scheduler/access_pattern.h"

namespace braze {
namespace {

constexpr int64_t kClassesPerOctave = 4;
/// Shorter axes take whole vectors or none, so that few kernels serve all their lengths.
constexpr int64_t kLongAxis = 2048;

}  // namespace

bool Problem::canRunFastest(DimSet dims) const {
  const std::vector<int> order = work.ordered(rows() | columns());
  const auto isDense = [&](const Access* access) {
    return AccessPattern(work, *access, dims).isDense();
  };
  return order.empty() || (dims & dimBit(order.back())) != 0 ||
         anyOf(work.majorAccesses(), isDense);
}

Band Problem::band(DimSet dims, int64_t coarseUpTo) const {
  const int64_t extent = work.domain.elements(dims);
  if (sizes == Sizes::Exact) return {dims, extent};
  if (extent <= coarseUpTo) return {dims, ceilPowerOfTwo(extent)};
  return {dims, roundUp(extent, ceilDiv(floorPowerOfTwo(extent), kClassesPerOctave))};
}

std::vector<Band> Problem::vectorized(const Band& band) const {
  const bool takesPartOfVector =
      sizes == Sizes::Exact || band.extent > kLongAxis || band.dims != columns();
  std::vector<int64_t> widths;
  for (const Access* access : work.majorAccesses()) {
    const AccessPattern pattern(work, *access, band.dims);
    if (!pattern.isDense()) continue;
    int64_t width = kMaxAlignment / access->elementBytes;
    const int64_t extent = work.domain.elements(band.dims);
    while (width > 1 && (!pattern.serves(width) || width > extent))
      width = takesPartOfVector ? width / 2 : 1;
    addUnique(widths, width);
    if (sizes == Sizes::Exact && width > 4) addUnique(widths, width / 2);
  }
  if (widths.empty()) widths = {1};
  return mapped(widths, [&](int64_t width) { return Band{band.dims, band.extent, width}; });
}

std::vector<int64_t> powersOfTwo(int64_t least, int64_t most, int64_t enough) {
  std::vector<int64_t> powers;
  for (int64_t power = ceilPowerOfTwo(std::min(least, enough)); power <= most; power *= 2) {
    powers.push_back(power);
    if (power >= enough) break;
  }
  return powers;
}

}  // namespace braze
