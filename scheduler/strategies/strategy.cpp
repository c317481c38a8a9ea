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
  const auto runs = [&](const Access* access) { return runsAlong(work, *access, dims); };
  return order.empty() || (dims & dimBit(order.back())) != 0 || anyOf(work.majorAccesses(), runs);
}

int64_t Problem::sizeClass(int64_t extent, int64_t coarseUpTo) const {
  if (sizes == Sizes::Exact) return extent;
  if (extent <= coarseUpTo) return ceilPowerOfTwo(extent);
  return roundUp(extent, ceilDiv(floorPowerOfTwo(extent), kClassesPerOctave));
}

Band Problem::band(DimSet dims, int64_t coarseUpTo) const {
  return {dims, sizeClass(work.domain.elements(dims), coarseUpTo)};
}

std::vector<Band> Problem::vectorized(const Band& band) const {
  const bool takesPartOfVector =
      sizes == Sizes::Exact || band.extent > kLongAxis || band.dims != columns();
  std::vector<int64_t> widths;
  std::vector<int64_t> windowed;
  for (const Access* access : work.majorAccesses()) {
    const AccessPattern pattern(work, *access, band.dims);
    int64_t width = kMaxAlignment / access->elementBytes;
    const int64_t extent = work.domain.elements(band.dims);
    if (pattern.varies && !pattern.serves(width) && width <= extent && takesPartOfVector &&
        windowFor(work, *access, band.dims, width))
      addUnique(windowed, width);
    if (!pattern.isDense()) continue;
    for (const int64_t lanes : {width, width / 2}) {
      if (!access->writes && takesPartOfVector && lanes <= extent && !pattern.serves(lanes) &&
          pattern.servesUnaligned(lanes))
        addUnique(windowed, lanes);
    }
    while (width > 1 && (!pattern.serves(width) || width > extent))
      width = takesPartOfVector ? width / 2 : 1;
    addUnique(widths, width);
    if ((sizes == Sizes::Exact || band.dims != columns()) && width > 4)
      addUnique(widths, width / 2);
  }
  if (widths.empty()) widths = {1};
  for (const int64_t width : windowed) addUnique(widths, width);
  return mapped(widths, [&](int64_t width) { return Band{band.dims, band.extent, width}; });
}

std::vector<Band> Problem::vectorizedOrPeeled(const Band& whole) const {
  std::vector<Band> bands = vectorized(whole);
  const DimSet all = rows() | columns();
  // Peeling counts the rows in their logical order, which must be that of memory.
  std::vector<int> order = dimsIn(all & ~whole.dims);
  append(order, work.ordered(whole.dims));
  if (all == whole.dims || order != work.ordered(all) ||
      whole.extent <= (sizes == Sizes::Exact ? kLongAxis / 8 : kLongAxis))
    return bands;

  // Peeling starts from a tensor's own axes, so none of them may be split for a reshape.
  for (const auto& [tensor, placement] : work.domain.placements) {
    const auto isSplit = [&](const std::vector<int>& dims) {
      return dims.size() > 1 &&
             anyOf(dims, [&](int dim) { return (whole.dims & dimBit(dim)) != 0; });
    };
    if (anyOf(placement, isSplit)) return bands;
  }

  int64_t width = kMaxAlignment;
  bool gains = false;
  for (const Access* access : work.majorAccesses()) {
    width = std::min<int64_t>(width, kMaxAlignment / access->elementBytes);
    const bool isFlat = isAlignedByPeeling(work, *access, width);
    if (!isFlat && (access->writes || !AccessPattern(work, *access, whole.dims).isDense()))
      return bands;
    gains |= isFlat;
  }
  const int64_t extent = work.domain.elements(whole.dims);
  if (!gains || extent % width == 0) return bands;
  Band peeled{whole.dims, sizeClass(extent + width - 1), width};
  peeled.peeled = true;
  bands.push_back(peeled);
  return bands;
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
