// All dimensions as one axis, in the order of memory. Vectors may span rows, so odd sizes cost
// little.
#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"
#include "scheduler/strategies/strategy.h"

namespace braze {
namespace {

// In elements for each multiprocessor.
constexpr int64_t kSurelyTiny = 64;
constexpr int64_t kMaybeTiny = 1024;

}  // namespace

Proposals flatPointwise(const Problem& problem) {
  if (problem.columns() != 0) return decline("the kernel reduces or scans");
  Proposals proposals;
  std::vector<Band> bands = problem.vectorized(problem.band(problem.rows(), INT64_MAX));
  // A thread that loops over a short reduction may have no registers for a vector of results.
  const bool loops = problem.work.domain.dimsWith(Dim::Role::Nested) != 0;
  // The few threads of a tiny kernel would take their lanes' divisions one after the other.
  const int64_t tiny = problem.sizes == Sizes::Exact ? kMaybeTiny : kSurelyTiny;
  if (loops || bands[0].extent <= tiny * problem.device.multiprocessors)
    addUnique(bands, {bands[0].dims, bands[0].extent});
  for (Band band : bands) {
    for (const int64_t threads : powersOfTwo(128, problem.sizes == Sizes::Exact ? 512 : 128)) {
      band.threads = threads;
      for (const int64_t unroll : powersOfTwo(1, 8, ceilDiv(band.extent, band.vector * threads))) {
        band.unroll = unroll;
        proposals.tilings.push_back({"pointwise", {band}});
      }
    }
  }
  return proposals;
}

}  // namespace braze
