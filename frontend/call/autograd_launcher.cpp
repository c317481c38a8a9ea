#include "frontend/call/autograd_launcher.h"

#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/autograd/saved_variable.h>

#include <mutex>
#include <type_traits>
#include <utility>

#include "csrc/base/containers.h"
#include "csrc/base/error.h"
#include "frontend/aten/data_types.h"
#include "frontend/call/aten_evaluator.h"
#include "frontend/call/call_log.h"
#include "frontend/call/failure.h"
#include "frontend/call/signature.h"
#include "frontend/call/signature_cache.h"
#include "runtime/stats.h"

namespace braze::frontend {

using torch::autograd::SavedVariable;
using torch::autograd::variable_list;

/// The backward passes of one forward Fusion: one for each signature of the incoming gradients.
class AutogradLauncher::Derivative {
 public:
  Derivative(TrainingForward forward, c10::Device device, Engine engine)
      : forward_(std::move(forward)), device_(device), engine_(engine) {}

  [[nodiscard]] const TrainingForward& forward() const { return forward_; }

  /// `gradients` has a tensor for each forward output, undefined where none arrives. `arguments`
  /// comes with the forward call's scalars and random state.
  variable_list run(const variable_list& saved, const variable_list& gradients,
                    const std::vector<bool>& wanted, FusionArguments arguments) {
    Signature signature;
    for (const variable_list* tensors : {&saved, &gradients}) {
      for (const at::Tensor& tensor : *tensors) {
        signature.add(tensor);
        if (tensor.defined()) arguments.inputs.push_back(&tensor);
      }
    }
    for (const bool isWanted : wanted) signature.add(static_cast<int64_t>(isWanted));

    const auto entry = backwards_.findOrInsert(
        signature.key(), [&] { return compile(saved, gradients, wanted, arguments); });
    const Backward& backward = entry->value.backward;
    const Tensors outputs =
        backward.fusion.outputs().empty() ? Tensors() : launch(*entry, arguments);
    const int inputs = count(arguments.inputs);
    return mapped(backward.gradientOf, [&](int at) {
      return at < 0 ? at::Tensor() : at < inputs ? *arguments.inputs[at] : outputs[at - inputs];
    });
  }

 private:
  struct Compiled {
    Backward backward;
    std::optional<AutogradLauncher> launcher;  ///< absent if PyTorch must compute it
  };

  /// For a tensor that kernels cannot take, such as one under `vmap`, any layout will do.
  static TensorLayout layoutOfAny(const at::Tensor& tensor) {
    if (whyNotPlain(tensor) == nullptr) return layoutOf(tensor);
    const std::vector<int64_t> sizes = tensor.sizes().vec();
    return {aten::toDataType(tensor.scalar_type()).value(), sizes,
            valuesOf(contiguousStrides(toShape(sizes)))};
  }

  Compiled compile(const variable_list& saved, const variable_list& gradients,
                   const std::vector<bool>& wanted, const FusionArguments& arguments) const {
    const auto given = mapped(gradients, [](const at::Tensor& gradient) {
      return gradient.defined() ? std::optional(layoutOfAny(gradient)) : std::nullopt;
    });
    Compiled compiled{deriveBackward(forward_, given, wanted, mapped(saved, layoutOfAny))};
    const auto isTaken = [&](const at::Tensor* input) {
      return whyNotPlain(*input) == nullptr && input->device() == device_;
    };
    if (compiled.backward.fusion.outputs().empty() || !allOf(arguments.inputs, isTaken))
      return compiled;

    const auto needs = [](const at::Tensor* input) { return needsGradient(*input); };
    TrainingForward planned;
    try {
      planned = planGradients(compiled.backward.fusion, mapped(arguments.inputs, needs));
    } catch (const Error&) {
      return compiled;  // its own derivative needs a scatter
    }
    try {
      compiled.launcher.emplace(std::move(planned), device_, engine_);
    } catch (...) {
      absorbFailure(&compiled.backward.fusion, device_);
    }
    return compiled;
  }

  Tensors launch(const SignatureCache<Compiled>::Entry& entry, FusionArguments& arguments) {
    const auto& [backward, launcher] = entry.value;
    if (launcher) {
      try {
        Tensors outputs = launcher->launcher().run(arguments);
        launcher->record(arguments, outputs);
        if (CallLog* log = CallLog::active()) log->addFused({"backward"}, launcher->launcher());
        return outputs;
      } catch (...) {
        absorbFailure(&backward.fusion, device_);
        backwards_.insert(entry.key, {backward});
      }
    }
    increment(Counter::Fallbacks);
    if (CallLog* log = CallLog::active()) {
      log->unfused.push_back({"backward", "kernels do not take its tensors, or it failed"});
    }
    return evaluateWithAten(backward.fusion, arguments, device_);
  }

  TrainingForward forward_;
  c10::Device device_;
  Engine engine_;
  SignatureCache<Compiled> backwards_;
};

namespace {

class GroupBackward final : public torch::autograd::Node {
 public:
  GroupBackward(std::shared_ptr<AutogradLauncher::Derivative> derivative,
                const FusionArguments& arguments)
      : derivative_(std::move(derivative)), call_{{}, arguments.scalars, arguments.random} {
    torch::autograd::edge_list edges;
    edges.reserve(arguments.inputs.size());
    for (const at::Tensor* input : arguments.inputs) {
      edges.push_back(torch::autograd::impl::gradient_edge(*input));
    }
    set_next_edges(std::move(edges));
  }

  void attach(const FusionArguments& arguments, const Tensors& outputs) {
    const TrainingForward& forward = derivative_->forward();
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (forward.differentiable[i]) torch::autograd::set_history(outputs[i], getptr());
    }
    spent_.resize(num_inputs());
    saved_.reserve(forward.saved.size());
    for (const Saved& saved : forward.saved) {
      const at::Tensor& tensor =
          saved.isInput ? *arguments.inputs[saved.index] : outputs[saved.index];
      saved_.emplace_back(tensor, !saved.isInput && forward.differentiable[saved.index]);
    }
  }

  [[nodiscard]] std::string name() const override { return "BrazeBackward"; }

  /// In eager, outputs that do not depend on each other can each be differentiated once. So what
  /// is saved stays until all of them have been, or the graph is freed.
  void release_variables() override {
    const std::lock_guard lock(mutex_);
    for (const size_t output : arrived_) spent_[output] = true;
    const TrainingForward& forward = derivative_->forward();
    size_t slot = 0;
    for (int i = 0; i < count(forward.differentiable); ++i) {
      if (!forward.differentiable[i]) continue;
      if (!spent_[slot++] && !contains(forward.saved, Saved{false, i})) return;
    }
    for (SavedVariable& variable : saved_) variable.reset_data();
  }

 private:
  variable_list apply(variable_list&& incoming) override {
    const std::lock_guard lock(mutex_);
    const TrainingForward& forward = derivative_->forward();
    variable_list gradients(forward.differentiable.size());
    arrived_.clear();
    for (size_t i = 0, slot = 0; i < gradients.size(); ++i) {
      if (!forward.differentiable[i]) continue;
      if (incoming[slot].defined() && !incoming[slot]._is_zerotensor()) {
        TORCH_CHECK(!spent_[slot] || saved_.empty(), torch::autograd::ERR_BACKWARD_TWICE);
        arrived_.push_back(slot);
        gradients[i] = std::move(incoming[slot]);
        if (gradients[i].layout() != c10::kStrided) gradients[i] = gradients[i].to_dense();
        if (gradients[i].is_neg()) gradients[i] = gradients[i].resolve_neg();
      }
      ++slot;
    }
    if (arrived_.empty()) return variable_list(num_outputs());

    std::vector<bool> wanted(num_outputs());
    for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = task_should_compute_output(i);
    const variable_list saved =
        mapped(saved_, [&](const SavedVariable& variable) { return variable.unpack(getptr()); });
    return derivative_->run(saved, gradients, wanted, call_);
  }

  std::shared_ptr<AutogradLauncher::Derivative> derivative_;
  FusionArguments call_;  ///< the forward call's, without its tensors
  std::vector<SavedVariable> saved_;
  std::vector<bool> spent_;              ///< for each differentiable output
  c10::SmallVector<size_t, 4> arrived_;  ///< those that had a gradient in the latest pass
};

/// Newer versions of PyTorch count a node's references in the node.
template <class Node, class... Arguments>
auto makeNode(const Arguments&... arguments) {
  if constexpr (std::is_base_of_v<c10::intrusive_ptr_target, Node>) {
    return c10::make_intrusive<Node>(arguments...);
  } else {
    return std::shared_ptr<Node>(new Node(arguments...), [](auto* node) { deleteNode(node); });
  }
}

}  // namespace

TrainingForward AutogradLauncher::planGradients(Fusion concrete,
                                                const std::vector<bool>& needsGradient) {
  if (contains(needsGradient, true)) return prepareForward(concrete, needsGradient);
  return {.fusion = std::move(concrete)};
}

AutogradLauncher::AutogradLauncher(TrainingForward forward, c10::Device device, Engine engine)
    : launcher_(forward.fusion, device, engine) {
  if (contains(forward.differentiable, true)) {
    derivative_ = std::make_shared<Derivative>(std::move(forward), device, engine);
  }
}

void AutogradLauncher::record(const FusionArguments& arguments, const Tensors& outputs) const {
  if (!derivative_) return;
  makeNode<GroupBackward>(derivative_, arguments)->attach(arguments, outputs);
}

}  // namespace braze::frontend
