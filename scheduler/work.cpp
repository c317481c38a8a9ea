#include "scheduler/work.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "csrc/analysis/contiguity.h"
#include "csrc/analysis/indexer.h"
#include "csrc/base/containers.h"
#include "csrc/ir/match.h"
#include "scheduler/limits.h"

namespace braze {
namespace {

using Role = Dim::Role;

/// One tensor at one index.
struct Step {
  std::vector<int> operands;
  DimSet dims = 0;
  double instructions = 0;
  int access = -1;
  Expr offset;
  bool isSink = false;  ///< a store or a Collective, which runs in one pass
  bool isNestedReduction = false;
  int rounds = 0;            ///< of Collectives that it waits for
  DimSet needsCombined = 0;  ///< the dimensions that those combine
  PassSet passes = 0;
};

double instructionsOf(const Node& node) {
  const double scale = computeType(node.dtype) == DataType::Float64 ? 2 : 1;
  if (const auto* elementwise = node.as<op::Elementwise>()) {
    const int cost = infoOf(elementwise->op).cost;
    return scale * (elementwise->approximate ? std::min(cost, 2 + cost / 4) : cost);
  }
  if (const auto* reduce = node.as<op::Reduce>())
    return scale * (infoOf(reduce->combiner).results == 1 ? 1 : 5);
  if (node.is<op::Random>()) return 20;
  return node.is<op::Gather>() || node.is<op::Scan>() || node.is<op::Concat>() || node.is<op::Pad>()
             ? 2
             : 0;
}

class Tracer {
 public:
  Tracer(const Fusion& fusion, Domain domain)
      : fusion_(fusion),
        work_{std::move(domain)},
        domain_(work_.domain),
        rows_(domain_.dimsWith(Role::Row)),
        columns_(domain_.dimsWith(Role::Column)) {}

  std::optional<Work> run() && {
    for (const Output& output : fusion_.outputs()) store(output);
    for (int i = 0; legal_ && i < count(stores_); ++i) checkOverwrite(i);
    if (!legal_) return std::nullopt;
    tally();
    shareBytes();
    orderDims();
    return std::move(work_);
  }

 private:
  Expr positionIn(const std::vector<int>& dims) const {
    Expr index = 0;
    for (const int dim : dims)
      index = index * domain_.dims[dim].extent + Expr::loop(dim, domain_.dims[dim].extent);
    return index;
  }

  Index indexOf(TensorId tensor, const std::vector<int>& axes) const {
    return mapped(pick(domain_.placements.at(tensor), axes),
                  [&](const std::vector<int>& dims) { return positionIn(dims); });
  }

  int add(Step step) {
    for (const int operand : step.operands) {
      step.rounds = std::max(step.rounds, steps_[operand].rounds);
      step.needsCombined |= steps_[operand].needsCombined;
    }
    legal_ = legal_ && count(steps_) < kMaxValuesInKernel &&
             count(work_.accesses) <= kMaxAccessesInKernel;
    steps_.push_back(std::move(step));
    return count(steps_) - 1;
  }

  Step access(TensorId tensor, bool writes, const Expr& offset, int alignment) {
    const int bytes = sizeOf(fusion_[tensor].dtype);
    Access access{tensor,    writes,         bytes,
                  alignment, offset.loops(), std::vector<int64_t>(domain_.dims.size())};
    Expr base = unmarked(offset);
    for (int dim = 0; dim < count(domain_.dims); ++dim) {
      if ((access.dims & dimBit(dim)) == 0) continue;
      const std::optional<int64_t> stride = strideAlong(base, dim);
      access.strides[dim] = stride.value_or(Access::kIrregular);
      base = base - Expr::loop(dim, domain_.dims[dim].extent) * stride.value_or(0);
    }
    const auto alignmentOf = [&](const Expr& e) {
      return static_cast<int>(std::gcd(knownDivisor(e) * bytes, alignment));
    };
    access.alignment = alignmentOf(base);
    access.shift = base.constantTerm();
    access.unshiftedAlignment = alignmentOf(base - access.shift);
    work_.accesses.push_back(std::move(access));
    return {.dims = offset.loops(), .access = count(work_.accesses) - 1, .offset = offset};
  }

  void store(const Output& output) {
    const Index index = indexOf(output.value, visibleAxes(fusion_[output.value]));
    const int value = visit(output.value, index);
    Step step = access(output.value, true, offsetOf(index, output.strides), output.alignment);
    work_.accesses.back().canBeStaged =
        output.overwrites == kNoTensor && !fusion_[output.value].is<op::Reduce>() &&
        std::ranges::count(fusion_.outputs(), output.value, &Output::value) == 1;
    step.operands = {value};
    step.isSink = true;
    // An output that has only some of the rows or columns numbers them differently.
    const DimSet combined = steps_[value].needsCombined;
    if ((combined & rows_) != 0) legal_ = legal_ && step.dims == ((rows_ & ~combined) | columns_);
    if (combined != 0 && (combined & rows_) == 0) legal_ = legal_ && (step.dims & rows_) == rows_;
    if (combined != 0 && domain_.scan != kNoTensor)
      legal_ = legal_ && (step.dims == rows_ || step.dims == (rows_ | columns_));
    stores_.push_back(add(std::move(step)));
  }

  int visit(TensorId id, const Index& index) {
    if (!legal_) return add({});
    IndexedTensor key{id, withoutBroadcasts(fusion_[id], index)};
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
    const int step = define(id, key.index);
    return known_[std::move(key)] = step;
  }

  int operand(const Node& node, int which, const Index& index) {
    return visit(node.operands[which], operandIndex(fusion_, node, which, index).index);
  }

  int define(TensorId id, const Index& index) {
    const Node& node = fusion_[id];
    if (node.isView() || node.is<op::Component>()) return operand(node, 0, index);
    if (const auto* input = node.as<op::Input>())
      return add(access(id, false, offsetOf(index, input->strides), input->alignment));
    if (const auto* reduce = node.as<op::Reduce>()) return reduction(id, reduce->combiner, index);

    Step step{.dims = loopsOf(index), .instructions = instructionsOf(node)};
    if (const auto* gather = node.as<op::Gather>()) {
      const int position = operand(node, 1, index);
      Index at = index;
      at[gather->axis] = Expr::data(position, steps_[position].dims);
      step.operands = {position, visit(node.operands[0], at)};
    } else {
      step.operands =
          mapped(positions(node.operands), [&](int i) { return operand(node, i, index); });
    }
    if (node.is<op::Elementwise>() || node.is<op::Gather>()) {
      step.dims = 0;
      for (const int operand : step.operands) step.dims |= steps_[operand].dims;
    }
    const int added = add(std::move(step));
    return id == domain_.scan ? scan(node, index, added) : added;
  }

  int reduction(TensorId id, Combiner combiner, const Index& index) {
    const Node& node = fusion_[id];
    const Index reduced = indexOf(id, combinedAxes(node));
    const DimSet kept = loopsOf(index);
    const DimSet combined = loopsOf(reduced);
    const Index whole = interleave(node, index, reduced);
    const int join =
        add({mapped(positions(node.operands), [&](int i) { return operand(node, i, whole); }),
             kept | combined, instructionsOf(node)});
    if ((combined & (rows_ | columns_)) == 0) {
      legal_ = legal_ && domain_.elements((kept | combined) & domain_.dimsWith(Role::Nested)) <=
                             kMaxNestedElements;
      return add({.operands = {join}, .dims = kept, .isNestedReduction = true});
    }
    legal_ = legal_ && (kept & ~((rows_ | columns_) & ~combined)) == 0 &&
             (steps_[join].needsCombined & rows_) == 0;
    if (const auto product = matchProduct(fusion_, id)) noteProduct(*product, whole);
    return collective(node, combiner, join, kept, combined);
  }

  void noteProduct(const MatrixProduct& product, const Index& index) {
    if (!allOf(index, [&](const Expr& e) { return e == positionIn(dimsIn(e.loops())); })) return;
    Contraction contraction{.product = product,
                            .dims = mapped(index, [](const Expr& e) { return e.loops(); }),
                            .suitsTensorCores = suitsTensorCores(fusion_, product)};
    for (const int side : {0, 1}) {
      const TensorId factor = product.factors[side];
      contraction.accesses[side] = steps_[visit(factor, index)].access;
      contraction.elementBytes = std::max(contraction.elementBytes, sizeOf(fusion_[factor].dtype));
      int users = 0;
      for (TensorId id = factor; id < fusion_.size(); ++id)
        users += contains(fusion_[id].operands, factor) ? 1 : 0;
      contraction.sharesFactors |= users > 1 || domain_.placements.contains(factor);
    }
    work_.products.push_back(std::move(contraction));
  }

  /// The scanned axis must be walked in order by the columns, and by nothing else.
  int scan(const Node& node, Index index, int join) {
    const auto& [combiner, axis] = std::get<op::Scan>(node.op);
    const Expr inOrder = positionIn(dimsIn(columns_));
    legal_ = legal_ && std::exchange(index[axis], 0) == inOrder && (loopsOf(index) & ~rows_) == 0;
    const int step = collective(node, combiner, join, loopsOf(index), columns_);
    steps_[step].dims |= columns_;
    --steps_[step].rounds;
    return step;
  }

  int collective(const Node& node, Combiner combiner, int join, DimSet kept, DimSet combined) {
    const int words =
        findsIndex(combiner) ? 4 : infoOf(combiner).results * std::max(1, sizeOf(node.dtype) / 4);
    work_.collectives.push_back({combiner, kept, combined, words, steps_[join].rounds});
    legal_ = legal_ && count(work_.collectives) <= kMaxCollectivesInKernel;
    steps_[join].isSink = true;
    const int step = add({.operands = {join}, .dims = kept, .needsCombined = combined});
    ++steps_[step].rounds;
    return step;
  }

  /// An element of a written input may be read only where it is written, and if other threads have
  /// a copy of it, nothing but outputs of the same shape may come of that.
  void checkOverwrite(int output) {
    const TensorId input = fusion_.outputs()[output].overwrites;
    if (input == kNoTensor) return;
    work_.overwritesInput = true;
    const Step& write = steps_[stores_[output]];
    // With no rows or columns, only the loose dimensions have threads, and all read the one
    // element.
    const bool isOneToOne =
        write.dims == (rows_ | columns_) && (write.dims != 0 || domain_.dimsWith(Role::Loose) == 0);
    std::vector<bool> tainted(steps_.size());
    for (int i = 0; i < count(steps_); ++i) {
      const Step& step = steps_[i];
      const bool reads =
          step.access >= 0 && !step.isSink && work_.accesses[step.access].tensor == input;
      tainted[i] = reads || anyOf(step.operands, [&](int operand) { return tainted[operand]; });
      if (reads && step.offset != write.offset) legal_ = false;
      const bool escapes =
          step.isNestedReduction || (step.isSink && (step.access < 0 || step.dims != write.dims));
      if (tainted[i] && escapes && !isOneToOne) legal_ = false;
    }
    // A sum over the rows would read the columns in a loop of its own.
    if (work_.reducesRows() && (write.dims & rows_) != 0) legal_ = false;
  }

  void tally() {
    std::map<std::pair<DimSet, PassSet>, double> instructions;
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
      if (step->isSink) step->passes = PassSet{1} << step->rounds;
      for (const int operand : step->operands) steps_[operand].passes |= step->passes;
      if (step->access >= 0) work_.accesses[step->access].passes = step->passes;
      if (step->instructions > 0) instructions[{step->dims, step->passes}] += step->instructions;
    }
    for (const auto& [key, sum] : instructions)
      work_.arithmetic.push_back({key.first, key.second, sum});
  }

  void shareBytes() {
    std::unordered_map<TensorId, double> wanted;
    for (Access& access : work_.accesses) {
      access.bytes = static_cast<double>(domain_.elements(access.dims)) * access.elementBytes;
      if (!access.writes) wanted[access.tensor] += access.bytes;
    }
    for (Access& access : work_.accesses) {
      if (access.writes) continue;
      const Node& input = fusion_[access.tensor];
      const int64_t span = spanOf(input.sizes(), valuesOf(std::get<op::Input>(input.op).strides));
      const auto held = static_cast<double>(std::min(span, input.elements()) * access.elementBytes);
      access.bytes *= std::min(1.0, held / wanted[access.tensor]);
    }
  }

  /// Each access votes with its bytes on each pair of dimensions that it varies with. A scan's
  /// dimensions keep their order.
  void orderDims() {
    const auto isOutside = [&](int a, int b) {
      if (domain_.scan != kNoTensor && (columns_ & dimBit(a)) != 0 && (columns_ & dimBit(b)) != 0)
        return a < b ? 1.0 : -1.0;
      double votes = 0;
      for (const Access& access : work_.accesses) {
        const int64_t first = std::abs(access.strides[a]);
        const int64_t second = std::abs(access.strides[b]);
        if (first == 0 || second == 0 || first == second) continue;
        votes += (first > second ? 1 : -1) * access.bytes * (access.writes ? 1.25 : 1);
      }
      return votes;
    };
    for (int dim = 0; dim < count(domain_.dims); ++dim) {
      int at = dim;
      for (int other = dim - 1; other >= 0; --other) {
        const double votes = isOutside(dim, work_.order[other]);
        if (votes < 0) break;
        if (votes > 0) at = other;
      }
      work_.order.insert(work_.order.begin() + at, dim);
    }
  }

  const Fusion& fusion_;
  Work work_;
  const Domain& domain_;
  DimSet rows_;
  DimSet columns_;
  std::vector<Step> steps_;
  std::vector<int> stores_;
  std::unordered_map<IndexedTensor, int, IndexedTensorHash> known_;
  bool legal_ = true;
};

}  // namespace

std::vector<int> Work::ordered(DimSet set) const {
  return filtered(order, [&](int dim) { return (set & dimBit(dim)) != 0; });
}

std::vector<const Access*> Work::majorAccesses() const {
  double most = 0;
  for (const Access& access : accesses) most = std::max(most, access.bytes);
  return filtered(mapped(accesses, [](const Access& access) { return &access; }),
                  [&](const Access* access) { return access->bytes * 8 >= most; });
}

int64_t Work::strideOf(const Contraction& product, int side, DimSet dims) const {
  if (product.accesses[side] < 0 || dims == 0) return 0;
  const std::vector<int64_t>& strides = accesses[product.accesses[side]].strides;
  const std::vector<int> axes = dimsIn(dims);
  if (contains(pick(strides, axes), Access::kIrregular)) return 0;
  for (int i = 1; i < count(axes); ++i) {
    if (strides[axes[i - 1]] != strides[axes[i]] * domain.dims[axes[i]].extent) return 0;
  }
  return strides[axes.back()];
}

int Work::passes() const {
  PassSet all = 0;
  for (const Access& access : accesses)
    all |= (access.dims & domain.dimsWith(Role::Column)) != 0 ? access.passes : 0;
  return std::max(1, std::popcount(all));
}

DimSet Work::summedRows() const {
  DimSet combined = 0;
  for (const Collective& collective : collectives) combined |= collective.combined;
  return combined & domain.dimsWith(Role::Row);
}

std::optional<Work> traceWork(const Fusion& fusion, Domain domain) {
  return Tracer(fusion, std::move(domain)).run();
}

}  // namespace braze
