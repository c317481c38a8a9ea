#include "frontend/call/aten_evaluator.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/scalar_tensor.h>

#include <numbers>
#include <utility>

#include "csrc/base/containers.h"
#include "csrc/base/error.h"
#include "frontend/aten/data_types.h"

namespace braze::frontend {
namespace {

using Values = std::vector<at::Tensor>;

at::Tensor callByName(std::string_view name, const at::Tensor& x) {
  std::vector<c10::IValue> stack = {x};
  c10::Dispatcher::singleton()
      .findSchemaOrThrow(("aten::" + std::string(name)).c_str(), "")
      .callBoxed(stack);
  return stack.back().toTensor();
}

at::Tensor applyElementOp(ElementOp op, const Values& x) {
  using enum ElementOp;
  switch (op) {
    case Cast:
    case Round:
    case Copy:
    case Pin: return x[0];
    case Add: return x[0].add(x[1]);
    case Sub: return x[0].sub(x[1]);
    case Mul: return x[0].mul(x[1]);
    case Div: return x[0].div(x[1]);
    case Fma: return x[0].mul(x[1]).add(x[2]);
    case Fms: return x[0].mul(x[1]).sub(x[2]);
    case Fnma: return x[2].sub(x[0].mul(x[1]));
    case CopySign: return x[0].copysign(x[1]);
    case Pow: return x[0].pow(x[1]);
    case Hypot: return x[0].hypot(x[1]);
    case Atan2: return x[0].atan2(x[1]);
    case Logistic2: return x[0].mul(-std::numbers::ln2).sigmoid();
    case Softplus: return callByName("log_sigmoid", x[0].neg()).neg();
    case NormalCdf: return callByName("special_ndtr", x[0]);
    case Nearest: return x[0].round();
    case FloorDiv: return x[0].div(x[1], "floor");
    case TruncDiv: return x[0].div(x[1], "trunc");
    case Remainder: return x[0].remainder(x[1]);
    case Fmod: return x[0].fmod(x[1]);
    case Maximum: return x[0].maximum(x[1]);
    case Minimum: return x[0].minimum(x[1]);
    case AtLeast: return x[0].clamp_min(x[1]);
    case AtMost: return x[0].clamp_max(x[1]);
    case RaiseTo: return x[1].where(x[0].le(x[1]), x[0]);
    case LowerTo: return x[1].where(x[0].ge(x[1]), x[0]);
    case Less: return x[0].lt(x[1]);
    case LessEqual: return x[0].le(x[1]);
    case Equal: return x[0].eq(x[1]);
    case NotEqual: return x[0].ne(x[1]);
    case SignBit: return x[0].signbit();
    case Where: return x[1].where(x[0], x[2]);
    case IfPositive: return x[2].where(x[0].le(0), x[1]);
    case IfAboveZero: return x[1].where(x[0].gt(0), x[2]);
    case And: return x[0].bitwise_and(x[1]);
    case Or: return x[0].bitwise_or(x[1]);
    case Xor: return x[0].bitwise_xor(x[1]);
    case Not: return x[0].bitwise_not();
    case ShiftLeft: return x[0].bitwise_left_shift(x[1]);
    case ShiftRight: return x[0].bitwise_right_shift(x[1]);
    default: return callByName(infoOf(op).name, x[0]);
  }
}

/// The results of reducing the last axis.
Values combine(Combiner combiner, const Values& operands) {
  const at::Tensor& x = operands[0];
  switch (combiner) {
    case Combiner::Sum: return {x.sum(-1)};
    case Combiner::Product: return {x.prod(-1)};
    case Combiner::Max: return {x.amax(-1)};
    case Combiner::Min: return {x.amin(-1)};
    case Combiner::ArgMax:
    case Combiner::ArgMin: {
      const auto [value, where] = combiner == Combiner::ArgMax ? x.max(-1) : x.min(-1);
      return {value, operands[1].gather(-1, where.unsqueeze(-1)).squeeze(-1)};
    }
    case Combiner::Moments: {
      const at::Tensor mean = x.mean(-1);
      return {mean, x.sub(mean.unsqueeze(-1)).square().sum(-1),
              mean.new_full(mean.sizes(), x.size(-1))};
    }
    case Combiner::SumExp: break;
    case Combiner::SumExpTimes: throw InternalError("only the scheduler makes this reduction");
  }
  const at::Tensor highest = x.amax(-1);
  return {highest, x.sub(highest.unsqueeze(-1)).exp().sum(-1)};
}

/// `x` with the axes that `node` reduces merged into a last one.
at::Tensor reducedAxesLast(const Node& node, const at::Tensor& x) {
  std::vector<int64_t> order(node.logical.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(
      order, [&](int64_t axis) { return node.logical[axis].type != IterType::Reduction; });
  std::vector<int64_t> sizes = node.sizes();
  sizes.push_back(node.reducedElements());
  return x.permute(order).reshape(sizes);
}

at::Tensor scan(const op::Scan& scan, const at::Tensor& x) {
  switch (scan.combiner) {
    case Combiner::Sum: return x.cumsum(scan.axis);
    case Combiner::Product: return x.cumprod(scan.axis);
    case Combiner::Max: return std::get<0>(x.cummax(scan.axis));
    case Combiner::Min: return std::get<0>(x.cummin(scan.axis));
    default: throw InternalError("PyTorch has no such scan");
  }
}

class Evaluator {
 public:
  Evaluator(const Fusion& fusion, const FusionArguments& arguments, c10::Device device)
      : fusion_(fusion), arguments_(arguments), device_(device) {}

  Tensors run() && {
    for (TensorId id = 0; id < fusion_.size(); ++id) {
      results_.push_back(compute(id));
      at::Tensor& value = results_.back().front();
      value = value.to(aten::toScalarType(fusion_[id].dtype));
    }
    Tensors outputs;
    for (const Output& output : fusion_.outputs()) outputs.push_back(results_[output.value][0]);
    return outputs;
  }

 private:
  [[nodiscard]] at::TensorOptions optionsFor(DataType dtype) const {
    return at::TensorOptions(device_).dtype(aten::toScalarType(dtype));
  }

  [[nodiscard]] at::Tensor number(const Number& value, DataType dtype) const {
    return std::visit([&](auto held) { return at::scalar_tensor(held, optionsFor(dtype)); }, value);
  }

  [[nodiscard]] at::Tensor iota(int64_t extent) const {
    return at::arange(extent, optionsFor(DataType::Int64));
  }

  /// Only the reference evaluator can draw what the forward kernel drew.
  [[nodiscard]] at::Tensor redraw(const Node& node) const {
    Fusion alone;
    alone.output(alone.add(node));
    FusionArguments state{.random = arguments_.random};
    return Launcher(std::move(alone), c10::kCPU, Engine::Reference).run(state)[0].to(device_);
  }

  /// The node's value, and then any further results of its reduction.
  [[nodiscard]] Values compute(TensorId id) const {
    const Node& node = fusion_[id];
    const std::vector<int64_t> sizes = node.sizes();
    const Values x = mapped(node.operands, [&](TensorId operand) {
      return results_[operand][0].to(aten::toScalarType(computeType(fusion_[operand].dtype)));
    });
    const auto resized = [&](int axis, int64_t extent) {
      std::vector<int64_t> result = sizes;
      result[axis] = extent;
      return result;
    };
    return std::visit(
        Overloaded{
            [&](const op::Input&) -> Values {
              return {*arguments_.inputs[positionOf(fusion_.inputs(), id)]};
            },
            [&](const op::Scalar&) -> Values {
              return {number(arguments_.scalars[positionOf(fusion_.scalars(), id)], node.dtype)};
            },
            [&](const op::Constant& op) -> Values { return {number(op.value, node.dtype)}; },
            [&](const op::Size& op) -> Values { return {number(op.value.value(), node.dtype)}; },
            [&](const op::Iota&) -> Values { return {iota(sizes[0])}; },
            [&](const op::Random&) -> Values { return {redraw(node)}; },
            [&](const op::Elementwise& op) -> Values { return {applyElementOp(op.op, x)}; },
            [&](const op::Broadcast& op) -> Values {
              const auto kept = [&](int axis) { return axis < 0 ? 1 : x[0].size(axis); };
              return {x[0].reshape(mapped(op.source, kept)).expand(sizes)};
            },
            [&](const op::Permute& op) -> Values {
              return {x[0].permute(std::vector<int64_t>(op.source.begin(), op.source.end()))};
            },
            [&](const op::Reshape&) -> Values { return {x[0].reshape(sizes)}; },
            [&](const op::Slice& op) -> Values {
              const at::Tensor taken = iota(sizes[op.axis]).mul(op.step).add(op.start.value());
              return {x[0].index_select(op.axis, taken)};
            },
            [&](const op::Pad& op) -> Values {
              const int64_t before = op.before.value();
              const int64_t after = sizes[op.axis] - before - x[0].size(op.axis);
              return {at::cat({x[1].expand(resized(op.axis, before)), x[0],
                               x[1].expand(resized(op.axis, after))},
                              op.axis)};
            },
            [&](const op::Concat& op) -> Values { return {at::cat(x, op.axis)}; },
            [&](const op::Gather& op) -> Values {
              std::vector<int64_t> expanded = resized(op.axis, x[0].size(op.axis));
              for (int i = 0; i < count(sizes); ++i) {
                if (x[0].size(i) != 1) expanded[i] = x[0].size(i);
              }
              return {x[0].expand(expanded).gather(op.axis, x[1].to(at::kLong))};
            },
            [&](const op::Reduce& op) {
              const auto rows = [&](const at::Tensor& each) { return reducedAxesLast(node, each); };
              return combine(op.combiner, mapped(x, rows));
            },
            [&](const op::Component& op) -> Values {
              return {results_[node.operands[0]][op.result]};
            },
            [&](const op::Scan& op) -> Values { return {scan(op, x[0])}; },
        },
        node.op);
  }

  const Fusion& fusion_;
  const FusionArguments& arguments_;
  c10::Device device_;
  std::vector<Values> results_;
};

}  // namespace

Tensors evaluateWithAten(const Fusion& fusion, const FusionArguments& arguments,
                         c10::Device device) {
  const c10::impl::ExcludeDispatchKeyGuard noAutocast(c10::autocast_dispatch_keyset);
  return Evaluator(fusion, arguments, device).run();
}

}  // namespace braze::frontend
