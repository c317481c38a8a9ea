#include "frontend/fx/function.h"

#include <torch/csrc/autograd/functions/basic_ops.h>
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/autograd/graph_task.h>
#include <torch/csrc/autograd/saved_variable.h>

#include <map>
#include <mutex>
#include <span>
#include <utility>

#include "csrc/base/containers.h"
#include "frontend/call/make_node.h"

namespace braze::frontend {
namespace {

namespace autograd = torch::autograd;

class BackwardGraphs {
 public:
  explicit BackwardGraphs(FxDerivative derivative) : derivative_(std::move(derivative)) {}

  [[nodiscard]] const FxDerivative& derivative() const { return derivative_; }

  const BoxedCall& without(const std::vector<int64_t>& absent) {
    {
      const std::lock_guard lock(mutex_);
      if (const auto found = compiled_.find(absent); found != compiled_.end())
        return *found->second;
    }
    const BoxedCall* graph = derivative_.compile(absent);
    const std::lock_guard lock(mutex_);
    return *compiled_.try_emplace(absent, graph).first->second;
  }

 private:
  FxDerivative derivative_;
  std::mutex mutex_;
  std::map<std::vector<int64_t>, const BoxedCall*> compiled_;
};

bool isDenseInOrder(const at::Tensor& tensor, const std::vector<int64_t>& order) {
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0; stride *= tensor.size(order[i])) {
    if (tensor.size(order[i]) != 1 && tensor.stride(order[i]) != stride) return false;
  }
  return true;
}

at::Tensor inOrder(at::Tensor tangent, const std::vector<int64_t>& order) {
  if (tangent.layout() != c10::kStrided) tangent = tangent.to_dense();
  if (isDenseInOrder(tangent, order)) return tangent;
  std::vector<int64_t> inverse(order.size());
  for (int i = 0; i < count(order); ++i) inverse[order[i]] = i;
  return tangent.permute(order).contiguous().permute(inverse);
}

class GraphBackward final : public autograd::Node {
 public:
  GraphBackward(std::shared_ptr<BackwardGraphs> graphs, c10::IValue owner, const Stack& inputs)
      : graphs_(std::move(graphs)), owner_(std::move(owner)) {
    set_next_edges(mapped(derivative().differentiated, [&](int64_t input) {
      return autograd::impl::gradient_edge(inputs[input].toTensor());
    }));
  }

  /// Takes what is saved off the forward graph's outputs.
  void attach(Stack& outputs) {
    saved_.reserve(outputs.size());
    for (const c10::IValue& value : std::span(outputs).subspan(derivative().results)) {
      if (value.isTensor()) {
        saved_.emplace_back(value.toTensor(), /*is_output=*/false);
      } else {
        numbers_.push_back(value);
      }
    }
    outputs.resize(derivative().results);
    for (const FxDerivative::Tangent& tangent : derivative().tangents) {
      // Another tensor with the same memory and version, since the graph may return it twice or
      // save it.
      at::Tensor result = outputs[tangent.result].toTensor().tensor_data();
      autograd::set_history(result, getptr());
      outputs[tangent.result] = std::move(result);
    }
  }

  [[nodiscard]] std::string name() const override { return "BrazeBackward"; }

  void release_variables() override {
    const std::lock_guard lock(mutex_);
    for (autograd::SavedVariable& variable : saved_) variable.reset_data();
  }

 private:
  [[nodiscard]] const FxDerivative& derivative() const { return graphs_->derivative(); }

  autograd::variable_list apply(autograd::variable_list&& incoming) override {
    const bool createsGraph = c10::GradMode::is_enabled();
    autograd::edge_list sources =
        createsGraph ? autograd::collect_next_edges(incoming) : autograd::edge_list();
    const c10::AutoGradMode noGradMode(false);
    Stack stack = numbers_;
    {
      const std::lock_guard lock(mutex_);
      for (const autograd::SavedVariable& variable : saved_) stack.emplace_back(variable.unpack());
    }
    // Each is then freed after its last use.
    if (!autograd::get_current_graph_task_keep_graph()) release_variables();
    std::vector<int64_t> absent;
    for (int i = 0; i < count(incoming); ++i) {
      const bool isAbsent = !incoming[i].defined() || incoming[i]._is_zerotensor();
      if (isAbsent) absent.push_back(i);
      stack.push_back(isAbsent ? c10::IValue()
                               : inOrder(std::move(incoming[i]), derivative().tangents[i].order));
    }
    graphs_->without(absent)(stack);

    autograd::variable_list gradients = mapped(derivative().differentiated, [&](int64_t input) {
      return stack[input].isTensor() ? std::move(stack[input]).toTensor() : at::Tensor();
    });
    if (createsGraph) refuseSecondDerivative(gradients, std::move(sources));
    return gradients;
  }

  void refuseSecondDerivative(autograd::variable_list& gradients, autograd::edge_list sources) {
    append(sources, next_edges());
    const auto error = makeNode<autograd::Error>(
        "torch.compile does not support double backward; braze.script does");
    error->set_next_edges(std::move(sources));
    for (at::Tensor& gradient : gradients) {
      if (gradient.defined()) autograd::set_history(gradient = gradient.tensor_data(), error);
    }
  }

  std::shared_ptr<BackwardGraphs> graphs_;
  c10::IValue owner_;
  std::vector<autograd::SavedVariable> saved_;
  Stack numbers_;
};

}  // namespace

BoxedCall withVersionsBumped(BoxedCall graph, std::vector<int64_t> written) {
  return [graph = std::move(graph), written = std::move(written)](Stack& inputs) {
    for (const int64_t input : written) {
      if (!inputs[input].toTensor().is_inference())
        inputs[input].unsafeToTensorImpl()->bump_version();
    }
    graph(inputs);
  };
}

BoxedCall withAutogradNode(BoxedCall forward, FxDerivative derivative) {
  return [forward = std::move(forward),
          graphs = std::make_shared<BackwardGraphs>(std::move(derivative))](Stack& stack) {
    const c10::IValue owner = std::move(stack.back());
    stack.pop_back();
    const auto node = makeNode<GraphBackward>(graphs, owner, stack);
    forward(stack);
    node->attach(stack);
  };
}

}  // namespace braze::frontend
