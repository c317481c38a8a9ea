// A group is one autograd node, so that its backward pass is fused. But in
//
//   hidden = tanh(x); loss = (hidden * hidden).sum(); return hidden, loss
//
// a hook on `hidden` must see the gradient that comes from `loss`. So such a later output gets a
// relay: a node with edges to the group and to the outputs that it was computed from. As long as
// nothing watches those, the relay hands its gradient to the group untouched.
#include "frontend/call/backward_nodes.h"

#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/autograd/graph_task.h>
#include <torch/csrc/autograd/saved_variable.h>

#include <mutex>
#include <utility>

#include "csrc/base/containers.h"
#include "frontend/call/make_node.h"

namespace braze::frontend {
namespace {

namespace autograd = torch::autograd;
using autograd::SavedVariable;
using autograd::variable_list;

class GroupBackward final : public autograd::Node {
 public:
  GroupBackward(std::shared_ptr<Derivative> derivative, const FusionArguments& arguments)
      : derivative_(std::move(derivative)), call_{{}, arguments.scalars, arguments.random} {
    autograd::edge_list edges;
    edges.reserve(arguments.inputs.size());
    for (const at::Tensor* input : arguments.inputs)
      edges.push_back(autograd::impl::gradient_edge(*input));
    set_next_edges(std::move(edges));
  }

  void attach(const FusionArguments& arguments, const Tensors& outputs) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (forward().differentiable[i]) autograd::set_history(outputs[i], getptr());
    }
    spent_.resize(outputs.size());
    saved_.reserve(forward().saved.size());
    for (const Saved& saved : forward().saved) {
      const at::Tensor& tensor =
          saved.isInput ? *arguments.inputs[saved.index] : outputs[saved.index];
      saved_.emplace_back(tensor, !saved.isInput && forward().differentiable[saved.index]);
    }
  }

  [[nodiscard]] std::string name() const override { return "BrazeBackward"; }
  [[nodiscard]] const TrainingForward& forward() const { return derivative_->forward(); }

  /// In eager, outputs that do not depend on each other can each be differentiated once. So what
  /// is saved stays until all of them have been, or the graph is freed.
  void release_variables() override {
    const std::lock_guard lock(mutex_);
    for (const int output : arrived_) spent_[output] = true;
    for (int i = 0; i < count(spent_); ++i) {
      if (forward().differentiable[i] && !spent_[i] && !contains(forward().saved, Saved{false, i}))
        return;
    }
    for (SavedVariable& variable : saved_) variable.reset_data();
  }

  /// `gradients` has an entry for each output, and `wanted` is as `deriveBackward` takes it.
  variable_list differentiate(variable_list gradients, const std::vector<bool>& wanted) {
    const std::lock_guard lock(mutex_);
    if (const int task = autograd::get_current_graph_task_id();
        std::exchange(task_, task) != task) {
      arrived_.clear();
      unpacked_.clear();
    }
    const size_t earlier = arrived_.size();
    for (int i = 0; i < count(gradients); ++i) {
      at::Tensor& gradient = gradients[i];
      if (gradient.defined() && gradient._is_zerotensor()) gradient.reset();
      if (!gradient.defined()) continue;
      TORCH_CHECK(!spent_[i] || saved_.empty(), autograd::ERR_BACKWARD_TWICE);
      arrived_.push_back(i);
      if (gradient.layout() != c10::kStrided) gradient = gradient.to_dense();
      if (gradient.is_neg()) gradient = gradient.resolve_neg();
    }
    const bool isLast = wanted.size() == num_outputs();
    variable_list saved = isLast ? std::move(unpacked_) : unpacked_;
    if (arrived_.size() == earlier) return variable_list(wanted.size());
    if (saved.empty())
      saved = mapped(saved_, [&](const SavedVariable& each) { return each.unpack(getptr()); });
    if (!isLast && !c10::GradMode::is_enabled())
      unpacked_ = mapped(saved, [](const at::Tensor& each) { return each.detach(); });
    return derivative_->run(saved, gradients, wanted, call_);
  }

 private:
  variable_list apply(variable_list&& incoming) override {
    variable_list gradients(forward().differentiable.size());
    for (size_t i = 0, slot = 0; i < gradients.size(); ++i) {
      if (forward().differentiable[i]) gradients[i] = std::move(incoming[slot++]);
    }
    std::vector<bool> wanted(num_outputs());
    for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = task_should_compute_output(i);
    return differentiate(std::move(gradients), wanted);
  }

  std::shared_ptr<Derivative> derivative_;
  FusionArguments call_;  ///< the forward call's, without its tensors
  std::vector<SavedVariable> saved_;
  std::vector<bool> spent_;  ///< for each output
  // Of the latest backward pass.
  int task_ = -1;
  c10::SmallVector<int, 4> arrived_;  ///< the outputs that had a gradient
  variable_list unpacked_;  ///< by a relay, since checkpointing lets a pass unpack only once
};

/// Whether a hook, `retain_grad` or `autograd.grad` asks for the gradient that flows along `edge`.
bool isWatched(const autograd::Edge& edge) {
  autograd::Node& node = *edge.function;
  if (!node.tensor_pre_hooks().empty() || !node.pre_hooks().empty() ||
      node.retains_grad_hooks().contains(edge.input_nr)) {
    return true;
  }
  const auto* task = autograd::get_current_graph_task_exec_info();
  if (task == nullptr) return false;
  const auto found = task->find(&node);
  return found != task->end() && found->second.captures_ &&
         anyOf(*found->second.captures_, [&](const auto& capture) {
           return std::cmp_equal(capture.input_idx_, edge.input_nr);
         });
}

/// Its edges lead to the group's inputs, then to the outputs that it follows, and last to the
/// group.
class RelayBackward final : public autograd::Node {
 public:
  RelayBackward(GroupBackward* group, int output, const Tensors& outputs)
      : group_(*group), output_(output) {
    autograd::edge_list edges = group->next_edges();
    for (const int source : sources())
      edges.push_back(autograd::impl::gradient_edge(outputs[source]));
    edges.push_back(autograd::impl::gradient_edge(outputs[output]));
    set_next_edges(std::move(edges));
  }

  [[nodiscard]] std::string name() const override { return group_.name(); }

 private:
  [[nodiscard]] const std::vector<int>& sources() const {
    return group_.forward().computedFrom[output_];
  }

  /// Whether any output that this one follows is watched, however far back.
  bool followsWatched() {
    const std::lock_guard lock(mutex_);
    if (const int task = autograd::get_current_graph_task_id();
        std::exchange(task_, task) != task) {
      const auto edges = std::span(next_edges()).subspan(group_.num_outputs(), sources().size());
      followsWatched_ = anyOf(edges, [&](const autograd::Edge& edge) {
        return isWatched(edge) || (edge.function.get() != &group_ &&
                                   static_cast<RelayBackward&>(*edge.function).followsWatched());
      });
    }
    return followsWatched_;
  }

  variable_list apply(variable_list&& incoming) override {
    variable_list results(num_outputs());
    if (!followsWatched()) {
      results.back() = std::move(incoming[0]);
      return results;
    }
    const size_t inputs = group_.num_outputs();
    const auto placeOf = [&](size_t edge) {
      return edge < inputs ? edge : inputs + sources()[edge - inputs];
    };
    variable_list gradients(group_.forward().differentiable.size());
    gradients[output_] = std::move(incoming[0]);
    std::vector<bool> wanted(inputs + gradients.size());
    for (size_t edge = 0; edge + 1 < results.size(); ++edge)
      wanted[placeOf(edge)] = task_should_compute_output(edge);
    const variable_list found = group_.differentiate(std::move(gradients), wanted);
    for (size_t edge = 0; edge + 1 < results.size(); ++edge) results[edge] = found[placeOf(edge)];
    return results;
  }

  GroupBackward& group_;  ///< kept alive by the last edge
  int output_;
  int task_ = -2;  ///< the backward pass that `followsWatched_` is of
  bool followsWatched_ = false;
};

}  // namespace

void attachBackward(const std::shared_ptr<Derivative>& derivative, const FusionArguments& arguments,
                    const Tensors& outputs) {
  const auto group = makeNode<GroupBackward>(derivative, arguments);
  group->attach(arguments, outputs);
  for (const int output : derivative->forward().followers)
    autograd::set_history(outputs[output], makeNode<RelayBackward>(group.get(), output, outputs));
}

}  // namespace braze::frontend
