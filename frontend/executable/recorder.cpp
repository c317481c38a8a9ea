#include "frontend/executable/recorder.h"

#include <c10/util/ScopeExit.h>

#include <functional>
#include <unordered_map>
#include <utility>

#include "csrc/base/containers.h"
#include "frontend/executable/buffer_table.h"
#include "frontend/executable/eligibility.h"
#include "frontend/graph/observer.h"

namespace braze::frontend {
namespace {

constexpr int kMaxSteps = 20'000;

using Part = Assembly::Part;
using WeakTensor = c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;

/// Makes `observer` the thread's until the end of the scope.
auto observedBy(Observer* observer) {
  return c10::make_scope_exit(
      [outer = std::exchange(Observer::active(), observer)] { Observer::active() = outer; });
}

/// Batch norm updates its running statistics without saying so in its schema.
bool isWritten(const c10::Argument& parameter) {
  return (parameter.alias_info() != nullptr && parameter.alias_info()->isWrite()) ||
         parameter.name().starts_with("running_");
}

struct Version {
  int leaf;
  c10::VariableVersion counter;
  uint32_t before;
};

class Recorder final : public Observer {
 public:
  Recorder(const Routine& routine, const Signature& signature, c10::Device device,
           const Stack& stack)
      : routine_(routine), executable_{device}, buffers_(executable_, signature) {
    const c10::IValue* parameters = stack.data() + stack.size() - routine.parameters;
    for (int leaf = 0; leaf < signature.leaves(); ++leaf) {
      const c10::IValue& value = signature.leaf(leaf);
      const bool isParameter = std::less_equal()(parameters, &value) &&
                               std::less()(&value, parameters + routine.parameters);
      parameters_.push_back(isParameter ? static_cast<int>(&value - parameters) : -1);
      if (identityOf(value) == nullptr || value.isString()) continue;
      if (const auto [first, isNew] = leaves_.try_emplace(identityOf(value), leaf); !isNew) {
        executable_.repeats.emplace_back(first->second, leaf);
        continue;
      }
      if (!value.isTensor()) {
        containers_.push_back(value);
        continue;
      }
      const at::Tensor& tensor = value.toTensor();
      tensors_.emplace_back(tensor.getIntrusivePtr());
      if (!tensor.is_inference()) {
        const c10::VariableVersion& counter = tensor.unsafeGetTensorImpl()->version_counter();
        versions_.push_back({leaf, counter, counter.current_version()});
      }
    }
  }

  void enter(const Instruction& instruction) override {
    const Instruction* first = routine_.instructions.data();
    if (std::less_equal()(first, &instruction) &&
        std::less()(&instruction, first + routine_.instructions.size())) {
      position_ = static_cast<int>(&instruction - first);
    }
  }

  void call(const Instruction& instruction, Stack& stack) override {
    const size_t below = stack.size() - instruction.inputs.size();
    const auto top = [&] { return c10::ArrayRef(stack).slice(below); };
    executable_.unfused += instruction.movesData ? 1 : 0;
    if (!isRepeatable(instruction) || !isRepeatableOn(instruction, top()))
      refuse(instruction.name + " depends on the host");
    if ((instruction.writes & kListContents) != 0 && leaves_.contains(identityOf(top().front()))) {
      refuse("it changes a list argument");
    }
    Step step{instruction.name, position_};
    if (instruction.schema != nullptr) describeOperands(instruction, top(), step);
    {
      const auto unobserved = observedBy(nullptr);
      instruction.call(stack);
    }
    if (instruction.schema == nullptr) return;
    const bool allocates = describeResults(tensorsIn(top()), step);
    // Only a step is tried under capture, which shows whether it reads data on the host. A view
    // may do so if it takes a second tensor, as `narrow` can.
    const bool isMereView = !instruction.movesData && !allocates && step.operands.size() == 1;
    if (!isMereView) add(std::move(step));
  }

  void noteKernels(const Kernels& kernels) override {
    Step step{"kernels", position_};
    step.kernels = kernels.launcher;
    for (const at::Tensor* input : kernels.arguments.inputs) step.operands.push_back(use(*input));
    for (const int input : kernels.launcher->writtenInputs()) {
      const TensorRef& written = step.operands[input];
      markWritten(written);
      if (kernels.isDonated && written.buffer != kNoBuffer &&
          executable_.buffers[written.buffer].isArgument()) {
        const int leaf = executable_.buffers[written.buffer].leaf;
        if (parameters_[leaf] < 0) refuse("it takes the memory of a list's element");
        executable_.donatedLeaves.push_back(leaf);
      }
    }
    for (const ScalarSource& source : kernels.scalars)
      step.scalars.push_back(follow(source, kernels.signature));
    describeResults(
        tensorsIn(mapped(kernels.outputs, [](const at::Tensor& x) { return c10::IValue(x); })),
        step);
    add(std::move(step));
  }

  void noteFallback() override { ++executable_.fallbacks; }

  Recording finish(c10::ArrayRef<c10::IValue> results) && {
    for (int i = 0; i < count(results); ++i) {
      position_ = producerOf(routine_.results[i].source);
      executable_.results.values.push_back(describeResult(results[i]));
    }
    for (Argument& argument : executable_.arguments) {
      if (buffers_.isFreed(argument)) argument.parameter = parameters_[argument.leaf];
    }
    for (const Version& version : versions_) {
      executable_.bumpedLeaves.insert(executable_.bumpedLeaves.end(),
                                      version.counter.current_version() - version.before,
                                      version.leaf);
    }
    return {std::move(executable_), std::move(obstacles_)};
  }

 private:
  void refuse(const std::string& reason) { obstacles_.try_emplace(position_, reason); }

  void add(Step step) {
    if (count(executable_.steps) == kMaxSteps) return refuse("it has too many steps");
    for (const TensorRef& operand : step.operands) {
      if (operand.buffer != kNoBuffer)
        executable_.buffers[operand.buffer].lastStep = count(executable_.steps);
    }
    executable_.steps.push_back(std::move(step));
  }

  TensorRef use(const at::Tensor& tensor) {
    if (auto found = buffers_.find(tensor)) return *std::move(found);
    refuse("a tensor is on the host, or of a kind that Braze lacks");
    return {};
  }

  void markWritten(const TensorRef& tensor) {
    if (tensor.buffer != kNoBuffer) executable_.buffers[tensor.buffer].isWritten = true;
  }

  /// From a source in the group's signature to one in the routine's, which pins all numbers.
  ScalarSource follow(ScalarSource source, const Signature& signature) {
    if (source.leaf < 0 || !signature.leaf(source.leaf).isTensor())
      return {.fixed = source.valueIn(signature)};
    const auto leaf = leaves_.find(identityOf(signature.leaf(source.leaf)));
    if (leaf == leaves_.end()) refuse("a number comes from a tensor that was made on the host");
    source.leaf = leaf == leaves_.end() ? -1 : leaf->second;
    return source;
  }

  void describeOperands(const Instruction& instruction, c10::ArrayRef<c10::IValue> operands,
                        Step& step) {
    step.call = instruction.call;
    const std::vector<c10::Argument>& parameters = instruction.schema->arguments();
    for (size_t i = 0; i < operands.size(); ++i) {
      const size_t first = step.operands.size();
      step.arguments.values.push_back(describeOperand(operands[i], step));
      if (i >= parameters.size() || !isWritten(parameters[i])) continue;
      for (const TensorRef& operand : std::span(step.operands).subspan(first)) markWritten(operand);
    }
    const auto isOfArgument = [&](const TensorRef& x) {
      return x.buffer != kNoBuffer && executable_.buffers[x.buffer].isArgument();
    };
    if (instruction.name.find("as_strided") != std::string::npos &&
        anyOf(step.operands, isOfArgument)) {
      refuse("it depends on where an argument is in its storage");
    }
  }

  int describeOperand(const c10::IValue& value, Step& step) {
    Part part{Part::Kind::Constant, 0, value};
    if (value.isTensor() && value.toTensor().defined() &&
        !value.unsafeToTensorImpl()->is_wrapped_number()) {
      part = {Part::Kind::Tensor, count(step.operands)};
      step.operands.push_back(use(value.toTensor()));
    } else if (value.isList() || value.isTuple()) {
      part =
          Assembly::containerLike(value, mapped(elementsOf(value), [&](const c10::IValue& element) {
                                    return describeOperand(element, step);
                                  }));
    }
    step.arguments.parts.push_back(std::move(part));
    return count(step.arguments.parts) - 1;
  }

  /// Returns whether any is in new memory. One on the host is an obstacle only to its users.
  bool describeResults(const Tensors& results, Step& step) {
    bool allocates = false;
    for (const at::Tensor& result : results) {
      std::optional<TensorRef> found = buffers_.find(result);
      if (!found && whyNotPlain(result) == nullptr && result.device() == executable_.device) {
        found = buffers_.add(result, count(executable_.steps));
        allocates = true;
      }
      step.results.push_back(found.value_or(TensorRef()));
    }
    return allocates;
  }

  int describeResult(const c10::IValue& value) {
    const void* identity = identityOf(value);
    if (identity != nullptr && resultParts_.contains(identity)) return resultParts_[identity];
    Part part{Part::Kind::Constant, 0, value};
    for (const at::Tensor& tensor : tensorsIn(value)) {
      const std::optional<TensorRef> found = buffers_.find(tensor);
      if (found && found->buffer != kNoBuffer) executable_.buffers[found->buffer].isResult = true;
    }
    if (identity != nullptr && leaves_.contains(identity)) {
      part = {Part::Kind::Argument, leaves_[identity]};
    } else if (value.isTensor() && value.toTensor().defined()) {
      part = {Part::Kind::Tensor, count(executable_.resultTensors)};
      executable_.resultTensors.push_back(use(value.toTensor()));
    } else if (value.isList() || value.isTuple()) {
      part = Assembly::containerLike(
          value, mapped(elementsOf(value),
                        [&](const c10::IValue& element) { return describeResult(element); }));
    }
    executable_.results.parts.push_back(std::move(part));
    return resultParts_[identity] = count(executable_.results.parts) - 1;
  }

  [[nodiscard]] int producerOf(Register value) const {
    const auto found = std::ranges::find_if(
        routine_.instructions,
        [&](const Instruction& instruction) { return contains(instruction.outputs, value); });
    return static_cast<int>(found - routine_.instructions.begin());
  }

  const Routine& routine_;
  Executable executable_;
  BufferTable buffers_;
  Obstacles obstacles_;
  int position_ = 0;  ///< of the routine's instruction that is running
  std::unordered_map<const void*, int> leaves_;
  /// These keep the addresses in `leaves_` from being used again.
  std::vector<WeakTensor> tensors_;
  Stack containers_;
  std::vector<int> parameters_;  ///< for each leaf, or -1 for an element of a container
  std::vector<Version> versions_;
  std::unordered_map<const void*, int> resultParts_;
};

}  // namespace

Recording runAndRecord(const Routine& routine, const Signature& signature, c10::Device device,
                       Stack& stack) {
  Recorder recorder(routine, signature, device, stack);
  {
    const auto observed = observedBy(&recorder);
    run(routine, stack);
  }
  return std::move(recorder).finish(
      c10::ArrayRef(stack).slice(stack.size() - routine.results.size()));
}

}  // namespace braze::frontend
