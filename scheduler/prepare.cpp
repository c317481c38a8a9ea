#include "scheduler/prepare.h"

#include "csrc/base/containers.h"
#include "csrc/passes/rounding.h"
#include "csrc/passes/simplify.h"
#include "scheduler/online_sums.h"
#include "scheduler/padded_sums.h"
#include "scheduler/softmax_means.h"
#include "scheduler/softmax_weights.h"
#include "scheduler/stored_pieces.h"

namespace braze {
namespace {

Fusion withOnlineReductions(const Fusion& concrete) {
  const Fusion simple = sinkIntoPieces(simplify(settleRounding(concrete)));
  return simplify(cheapenSoftmaxWeights(takeSoftmaxMeansOnline(joinSumsOfExponentials(simple))));
}

}  // namespace

Fusion prepareForScheduling(const Fusion& concrete, LongReductions form) {
  return splitReductions(withOnlineReductions(concrete), form);
}

std::vector<Fusion> preparedForms(const Fusion& concrete,
                                  const std::vector<LongReductions>& forms) {
  std::vector<Fusion> bases = {withOnlineReductions(concrete)};
  addUnique(bases, padSumsOverSlices(bases[0]));
  std::vector<Fusion> prepared;
  for (const Fusion& base : bases) {
    for (const LongReductions form : forms) addUnique(prepared, splitReductions(base, form));
  }
  return prepared;
}

}  // namespace braze
