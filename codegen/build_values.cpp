#include "codegen/build_values.h"

#include <algorithm>
#include <array>
#include <utility>

#include "codegen/build_product.h"
#include "codegen/build_reduction.h"
#include "codegen/build_shared_tile.h"
#include "codegen/build_window.h"
#include "codegen/loosen_read.h"
#include "codegen/tile_axes.h"
#include "csrc/analysis/contiguity.h"
#include "csrc/analysis/products.h"
#include "csrc/base/arithmetic.h"
#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "csrc/ir/match.h"

namespace braze {
namespace {

using Kind = Value::Kind;

/// Whether the result is one of the operands, or zero, but for its sign.
bool onlyChooses(ElementOp op) {
  using enum ElementOp;
  return contains(std::array{Neg, Abs, CopySign, Maximum, Minimum, AtLeast, AtMost, RaiseTo,
                             LowerTo, Relu, Where, IfPositive, IfAboveZero},
                  op);
}

bool isBroadcast(const Node& operand, const Node& user) {
  return operand.shape() != user.shape() || operand.is<op::Broadcast>();
}

class ValueBuilder {
 public:
  ValueBuilder(const Schedule& schedule, const SymbolicSizes& sizes, Loops& loops)
      : schedule_(schedule), sizes_(sizes), fusion_(sizes.fusion), loops_(loops) {
    chainCopies();
    for (TensorId tensor = 0; tensor < schedule.tensors(); ++tensor) {
      const Stage& stage = schedule.stage(tensor);
      fillsTiles_ |= (stage.memory == MemoryType::Shared && !leadsToStore(tensor)) ||
                     stage.tensorCores != TensorCores::None;
    }
    for (int i = 0; i < count(fusion_.inputs()); ++i) {
      const Node& input = fusion_[fusion_.inputs()[i]];
      addBuffer(Buffer::Space::Input, i, input.dtype, std::get<op::Input>(input.op).alignment);
      const TensorLayout layout = schedule.fusion().inputLayout(i);
      graph_.buffers.back().isDense = spanOf(layout.sizes, layout.strides) == product(layout.sizes);
    }
  }

  ValueGraph run() && {
    for (TensorId tensor = 0; tensor < schedule_.tensors(); ++tensor) checkStage(tensor);
    for (int i = 0; i < count(fusion_.outputs()); ++i) {
      if (schedule_.fusion()[fusion_.outputs()[i].value].elements() > 0) store(i);
    }
    return std::move(graph_);
  }

 private:
  /// A tensor's chain holds its cacheBefore copies, itself and its cacheAfter copies.
  void chainCopies() {
    for (TensorId tensor = 0; tensor < fusion_.size(); ++tensor) chains_.push_back({tensor});
    for (TensorId copy = fusion_.size(); copy < schedule_.tensors(); ++copy) {
      if (schedule_.isPartial(copy)) continue;
      const Schedule::Added& added = schedule_.added()[copy - fusion_.size()];
      std::vector<TensorId>& chain = chains_[schedule_.original(copy)];
      const int after = added.role == Schedule::Added::Role::After ? 1 : 0;
      chain.insert(chain.begin() + positionOf(chain, added.of) + after, copy);
    }
  }

  /// Whether it is a copy before an output. Only the store reads those, and skips their holes.
  bool leadsToStore(TensorId tensor) const {
    const TensorId original = schedule_.original(tensor);
    return positionOf(chains_[original], tensor) < positionOf(chains_[original], original);
  }

  void checkStage(TensorId tensor) const {
    const Stage& stage = schedule_.stage(tensor);
    if (stage.memory == MemoryType::Shared) {
      check<ScheduleError>(!stage.peeled, "T{} is in shared memory, so it cannot be peeled",
                           tensor);
      return;
    }
    check<ScheduleError>(!stage.transformed || schedule_.isOutput(tensor),
                         "T{} is computed in its users' loops, so only its reduced axes can be "
                         "scheduled; put it in shared memory to give it loops of its own",
                         tensor);
    check<ScheduleError>(stage.outerLoops == 0 && stage.buffers == 1,
                         "T{} is in registers, so it takes its users' loops and has no tiles",
                         tensor);
  }

  int addBuffer(Buffer::Space space, int index, DataType dtype, int alignment) {
    const char* role = space == Buffer::Space::Input ? "in" : "out";
    graph_.buffers.push_back({space, index, fmt::format("{}{}", role, index),
                              storageTypeName(dtype), sizeOf(dtype), alignment});
    return count(graph_.buffers) - 1;
  }

  void store(int position) {
    const Output& output = fusion_.outputs()[position];
    const DataType dtype = fusion_[output.value].dtype;
    Nest nest = loops_.bind(loopAxes(schedule_, schedule_.stage(output.value), false), 0);
    const Index index = loops_.indexOf(nest, logicalAxes(schedule_, output.value, false));
    const std::vector<TensorId>& chain = chains_[output.value];
    const TensorId source = chain[std::max(0, positionOf(chain, output.value) - 1)];
    Value write =
        makeWrite(loops_, nest, loops_.parallel(isParallel), staged(source, index, nest.values));
    write.dtype = dtype;
    write.index = offsetOf(index, output.strides);
    write.which = output.overwrites == kNoTensor
                      ? addBuffer(Buffer::Space::Output, position, dtype, output.alignment)
                      : positionOf(fusion_.inputs(), output.overwrites);
    graph_.buffers[write.which].written = true;
    graph_.results.push_back(graph_.add(std::move(write)));
  }

  ValueId operand(const Node& node, int which, const Index& index) {
    return read(node.operands[which], operandIndex(fusion_, node, which, index).index);
  }

  ValueId read(TensorId tensor, const Index& index) {
    return staged(chains_[tensor].back(), index);
  }

  ValueId staged(TensorId tensor, const Index& index, const AxisValues& alike = {}) {
    IndexedTensor key{tensor, withoutBroadcasts(fusion_[schedule_.original(tensor)], index)};
    if (const auto found = values_.find(key); found != values_.end()) return found->second;
    const ValueId value = placed(tensor, key.index, alike);
    return values_[std::move(key)] = value;
  }

  ValueId placed(TensorId tensor, const Index& index, const AxisValues& alike) {
    const TensorId original = schedule_.original(tensor);
    const int link = positionOf(chains_[original], tensor);
    const auto valueAt = [&](const Index& at) {
      const bool isFirst = link == 0 || tensor == original;
      return isFirst ? define(original, at) : staged(chains_[original][link - 1], at);
    };
    const Stage& stage = schedule_.stage(tensor);
    if (stage.memory == MemoryType::Shared) {
      return buildSharedRead(graph_, loops_, schedule_, sizes_, tensor, index, alike, valueAt);
    }
    const ValueId value = valueAt(index);
    if (!stage.held) return value;
    const ValueId loaded = graph_[value].kind == Kind::Pick ? graph_[value].operands[0] : value;
    if (graph_[loaded].kind != Kind::Read)
      return graph_.add({Kind::Hold, graph_[value].dtype, {value}});
    if (graph_[loaded].after.empty()) addUnique(graph_.prefetched, loaded);
    return value;
  }

  ValueId define(TensorId id, const Index& index) {
    const Node& node = fusion_[id];
    const DataType dtype = node.dtype;
    const auto position = [&](const Expr& e) {
      return graph_.add({.kind = Kind::Position, .dtype = dtype, .index = e});
    };
    return std::visit(
        Overloaded{
            [&](const op::Input& input) { return load(id, input.strides, index); },
            [&](const op::Scalar&) {
              return graph_.add({.kind = Kind::Scalar,
                                 .dtype = dtype,
                                 .which = positionOf(fusion_.scalars(), id)});
            },
            [&](const op::Constant& constant) { return graph_.literal(constant.value, dtype); },
            [&](const op::Size& size) { return position(size.value); },
            [&](const op::Iota&) { return position(index[0]); },
            [&](const op::Random& random) {
              return graph_.add({.kind = Kind::Random,
                                 .dtype = dtype,
                                 .which = random.stream,
                                 .index = linearize(index, node.shape())});
            },
            [&](const op::Elementwise& elementwise) { return apply(node, elementwise, index); },
            [&](const op::Pad&) { return choosePiece(node, index); },
            [&](const op::Concat&) { return choosePiece(node, index); },
            [&](const op::Gather& gather) { return gathered(node, gather.axis, index); },
            [&](const op::Reduce&) { return reduced(id, index)[0]; },
            [&](const op::Component& component) {
              return reduced(node.operands[0], index)[component.result];
            },
            [&](const op::Scan& scan) {
              Index others = index;
              const Expr along = std::exchange(others[scan.axis], 0);
              return graph_.convert(buildScan(graph_, loops_, scan.combiner,
                                              operand(node, 0, index), along, loopsOf(others)),
                                    dtype);
            },
            [&](const auto& /*view*/) { return operand(node, 0, index); }},
        node.op);
  }

  ValueId load(TensorId input, const Shape& strides, const Index& index) {
    const Expr offset = offsetOf(index, strides);
    Value read{.kind = Kind::Read,
               .dtype = fusion_[input].dtype,
               .which = positionOf(fusion_.inputs(), input),
               .index = offset,
               .predicate = guardsOf(offset)};
    const auto overwrites = [&](const Output& output) { return output.overwrites == input; };
    if (fillsTiles_ || anyOf(fusion_.outputs(), overwrites)) return graph_.add(read);
    read.mayFillHoles = true;
    const Index last =
        mapped(fusion_[input].shape(), [](const Expr& extent) { return extent - 1; });
    const Expr span = offsetOf(last, strides) + 1;
    const auto windowed = buildWindowedRead(graph_, loops_, read, span, slicesOf(input));
    return windowed ? *windowed
                    : graph_.add(loosenRead(read, graph_.buffers[read.which], span, loops_));
  }

  /// At least 1.
  int64_t slicesOf(TensorId input) const {
    int64_t slices = 0;
    for (TensorId id = input; id < fusion_.size(); ++id)
      slices += fusion_[id].is<op::Slice>() && viewedTensor(fusion_, id) == input ? 1 : 0;
    return std::max<int64_t>(slices, 1);
  }

  ValueId apply(const Node& node, const op::Elementwise& elementwise, const Index& index) {
    std::vector<ValueId> operands =
        mapped(positions(node.operands), [&](int i) { return operand(node, i, index); });
    if (converts(node)) {
      return graph_.convert(operands[0], node.dtype);
    }
    const bool isRepresentable =
        onlyChooses(elementwise.op) && allOf(operands, [&](ValueId id) {
          return graph_[id].dtype == node.dtype || graph_[id].dtype == DataType::Bool;
        });
    const DataType dtype = isRepresentable ? node.dtype : computeType(node.dtype);
    const ValueId exact = graph_.add(
        {.kind = Kind::Apply,
         .dtype = dtype,
         .operands = std::move(operands),
         .op = elementwise.op,
         .approximate = elementwise.approximate,
         .sharesDivisor = elementwise.op == ElementOp::Div && dtype == DataType::Float32 &&
                          isBroadcast(fusion_[node.operands[1]], node)});
    return graph_.convert(exact, node.dtype);
  }

  /// Every piece is evaluated, but its loads are guarded by its own range. The last needs no test.
  ValueId choosePiece(const Node& node, const Index& index, int piece = 0) {
    const OperandIndex at = operandIndex(fusion_, node, piece, index);
    const bool isLast = piece + 1 == count(node.operands);
    const auto isNever = [](const Guard& guard) {
      return provablyNonNegative(-1 - guard.index) ||
             provablyNonNegative(guard.index - guard.extent);
    };
    if (!isLast && at.guard && isNever(*at.guard)) return choosePiece(node, index, piece + 1);
    const ValueId value = read(node.operands[piece], at.index);
    if (isLast || !at.guard) return value;
    return graph_.add({.kind = Kind::Select,
                       .dtype = computeType(node.dtype),
                       .operands = {value, choosePiece(node, index, piece + 1)},
                       .predicate = {*at.guard}});
  }

  ValueId gathered(const Node& node, int axis, const Index& index) {
    const Expr extent = fusion_[node.operands[0]].shape()[axis];
    Value check{.kind = Kind::Check,
                .dtype = DataType::Int64,
                .operands = {operand(node, 1, index)},
                .index = extent};
    // Only a true element of the index tensor can be a bad index. Where the index tensor does not
    // vary along an axis, a hole there still holds one.
    const LoopSet varying = graph_[check.operands[0]].loops;
    for (const Expr& e : index) {
      if ((e.loops() & varying) == 0 && e.loops() != 0) continue;
      for (const Guard& guard : guardsOf(e)) addUnique(check.predicate, guard);
    }
    const ValueId checked = graph_.add(std::move(check));
    Index at = index;
    at[axis] = within(Expr::data(checked, graph_[checked].loops), extent);
    const ValueId value = read(node.operands[0], at);
    if (contains(graph_[value].after, checked)) return value;
    return graph_.add({Kind::Same, graph_[value].dtype, {value}, {checked}});
  }

  bool isFirstResultUsed(TensorId reduction) const {
    for (TensorId id = reduction; id < fusion_.size(); ++id) {
      if (!fusion_[id].is<op::Component>() && contains(fusion_[id].operands, reduction))
        return true;
    }
    return schedule_.isOutput(reduction);
  }

  std::vector<ValueId> reduced(TensorId id, const Index& index) {
    if (schedule_.stage(id).tensorCores != TensorCores::None) {
      const auto factor = [&](TensorId tensor, const Index& at) { return read(tensor, at); };
      return {buildProduct(graph_, loops_, schedule_, sizes_, id, index, factor)};
    }
    const Node& node = fusion_[id];
    std::vector<std::vector<int>> levels;
    std::vector<int> axes;
    for (TensorId level = id; level != kNoTensor; level = schedule_.stage(level).partial) {
      levels.push_back(loopAxes(schedule_, schedule_.stage(level), /*reduced=*/true));
      append(axes, levels.back());
    }
    Nest nest = loops_.bind(axes, loopsOf(index));
    const std::vector<int> logical = logicalAxes(schedule_, id, /*reduced=*/true);
    const std::vector<int> kept = logicalAxes(schedule_, id, /*reduced=*/false);
    for (int i = 0; i < count(kept); ++i) nest.values[kept[i]] = index[i];
    const Index full = interleave(node, index, loops_.indexOf(nest, logical));

    ReductionNest reduction{.predicate = nest.predicate, .elements = 1};
    reduction.wantsOnlyIndex = findsIndex(std::get<op::Reduce>(node.op).combiner) &&
                               !sizes_.wideIndices && !isFirstResultUsed(id);
    for (const int axis : logical) reduction.elements = reduction.elements * sizes_.extents[axis];
    for (auto level = levels.rbegin(); level != levels.rend(); ++level) {
      const LoopSet own = loopsOf(loops_.indexOf(nest, *level));
      reduction.levels.push_back(
          filtered(nest.loops, [&](int loop) { return (own & loopBit(loop)) != 0; }));
    }
    return buildReduction(
        graph_, loops_, std::get<op::Reduce>(node.op), std::move(reduction),
        mapped(positions(node.operands), [&](int i) { return operand(node, i, full); }));
  }

  const Schedule& schedule_;
  const SymbolicSizes& sizes_;
  const Fusion& fusion_;
  Loops& loops_;
  bool fillsTiles_ = false;  ///< in shared memory, whose holes must be zero
  ValueGraph graph_;
  std::vector<std::vector<TensorId>> chains_;
  std::unordered_map<IndexedTensor, ValueId, IndexedTensorHash> values_;
};

}  // namespace

ValueGraph buildValues(const Schedule& schedule, const SymbolicSizes& sizes, Loops& loops) {
  return ValueBuilder(schedule, sizes, loops).run();
}

}  // namespace braze
