#include "frontend/group/tracer.h"

#include <ATen/core/function_schema.h>

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "csrc/base/containers.h"
#include "csrc/base/error.h"
#include "frontend/aten/strides.h"
#include "frontend/call/autograd_launcher.h"
#include "frontend/call/settings.h"
#include "frontend/graph/interpret.h"
#include "frontend/group/autocast.h"
#include "frontend/group/products.h"
#include "frontend/group/stand_ins.h"
#include "runtime/options.h"

namespace braze::frontend {
namespace {

using aten::Declined;

constexpr int kMaxLoopSteps = 100'000;

/// A value while a group is traced, and where it came from.
struct Traced {
  static constexpr int kLiteral = -1;
  static constexpr int kDerived = -2;

  c10::IValue value;
  int origin = kDerived;  ///< or the position of the int or float argument that it is
};

/// Whether the signature's key says all that there is to know of `value`, once it is pinned.
bool isSimple(const c10::IValue& value) {
  return value.isNone() || value.isBool() || value.isInt() || value.isDouble() ||
         value.isString() || value.isDevice();
}

std::optional<c10::Device> firstGpuAmong(c10::ArrayRef<c10::IValue> values) {
  for (const c10::IValue& value : values) {
    if (value.isTensor() && whyNotPlain(value.toTensor()) == nullptr &&
        value.toTensor().is_cuda()) {
      return value.toTensor().device();
    }
    if (value.isList() || value.isTuple()) {
      if (const auto found = firstGpuAmong(elementsOf(value))) return found;
    }
  }
  return std::nullopt;
}

/// The GPU of the arguments, or else one that a factory names, or else the CPU.
c10::Device chooseDevice(const Routine& routine, std::span<const c10::IValue> arguments) {
  const c10::ArrayRef<c10::IValue> given(arguments.data(), arguments.size());
  if (const auto gpu = firstGpuAmong(given)) return *gpu;
  std::vector<c10::IValue> named = given.vec();
  for (const Instruction& instruction : routine.instructions) {
    for (const Operand& input : instruction.inputs) named.push_back(input.literal);
  }
  const auto gpu = std::ranges::find_if(named, [](const c10::IValue& value) {
    return value.isDevice() && value.toDevice().is_cuda() && value.toDevice().has_index();
  });
  return gpu == named.end() ? c10::Device(c10::kCPU) : gpu->toDevice();
}

/// Whether an operator that takes `value` may have to do with a device.
bool bringsDevice(const aten::Value& value) {
  if (const auto* list = value.as<std::vector<aten::Value>>()) return anyOf(*list, bringsDevice);
  const auto* tensor = value.as<aten::Tensor>();
  return tensor != nullptr ? !tensor->isHostScalar() : value.as<c10::Device>() != nullptr;
}

/// Whether they are 0-dim tensors, with nothing but numbers among them.
bool areScalarTensors(std::span<const c10::IValue> values) {
  const auto isScalarTensor = [](const c10::IValue& value) {
    return value.isTensor() && whyNotPlain(value.toTensor()) == nullptr &&
           value.toTensor().dim() == 0;
  };
  return anyOf(values, isScalarTensor) && allOf(values, [&](const c10::IValue& value) {
           return value.isScalar() || isScalarTensor(value);
         });
}

class Tracer {
 public:
  using Value = Traced;

  Tracer(std::span<const c10::IValue> arguments, c10::Device device, bool writes,
         ArgumentSet& pinned)
      : rules_(device.is_cpu() && cpuEngine == CpuEngine::ReferenceAsCuda
                   ? c10::Device(c10::kCUDA, 0)
                   : device),
        translator_(rules_),
        pinned_(pinned) {
    trace_.device = device;
    for (const c10::IValue& argument : arguments) {
      const bool varies = argument.isInt() || argument.isDouble();
      const int position = count(argumentLeaves_);
      argumentLeaves_.push_back(standIns_.nextLeaf());
      stack_.push_back({standIns_.addArgument(argument), varies ? position : Traced::kDerived});
      // A tensor that comes twice is one tensor, so that each use sees the writes through the
      // other.
      if (writes) stack_.back() = stack_[firstOfSameTensor(arguments.first(position + 1))];
    }
  }

  void run(const Routine& routine) { Interpreter(*this, stack_).run(routine); }
  /// The position of the outermost instruction that was reached last.
  [[nodiscard]] int position() const { return position_; }
  /// Whether that instruction was declined since all its work is on the host.
  [[nodiscard]] bool stoppedAtHostWork() const { return stoppedAtHostWork_; }

  /// Makes results of all tensors that were computed.
  void keepEverything() { append(results_, computed_); }

  std::variant<Trace, Refusal> finish() && {
    for (const Traced& result : stack_) trace_.recipe.assembly.values.push_back(addResult(result));
    aten::Translation translation = std::move(translator_).finish(results_);
    std::vector<int> unprofitable =
        leftToLibrary(translation.fusion, products_, trace_.device, contains(needsGradient_, true));
    if (!unprofitable.empty())
      return Refusal{"cuBLAS is expected to be faster", std::move(unprofitable), true};
    for (size_t i = 0; i < translation.scalars.size(); ++i) {
      trace_.scalars[i].use = translation.scalars[i];
      if (!translation.scalars[i].read || trace_.scalars[i].leaf < 0) continue;
      const auto argument = std::ranges::find(argumentLeaves_, trace_.scalars[i].leaf);
      if (!variables_.contains(static_cast<int>(argument - argumentLeaves_.begin()))) {
        throw Declined("the value of a CPU tensor shapes the computation");
      }
      pinned_ |= onlyArgument(static_cast<int>(argument - argumentLeaves_.begin()));
    }
    for (const aten::Delivery& result : translation.results) {
      // The gradient of as_strided is shared out among the elements that have one address.
      if (result.kind == aten::Delivery::Kind::ViewOfInput && needsGradient_[result.index]) {
        const TensorLayout base = translation.fusion.inputLayout(result.index);
        aten::require(!aten::mayOverlapItself({base.sizes, base.strides}),
                      "it returns a view of an expanded tensor that needs a gradient");
      }
    }
    trace_.recipe.tensors = std::move(translation.results);
    trace_.writtenUnseen = std::move(translation.writtenUnseen);
    trace_.forward = AutogradLauncher::planGradients(std::move(translation.fusion), needsGradient_,
                                                     {mayChange_, areSavedTensorsHooked()});
    return std::move(trace_);
  }

  void enter(const Instruction& instruction, int depth) {
    if (depth == 0) ++position_;
    if (instruction.kind == Instruction::Kind::Loop && ++loopSteps_ > kMaxLoopSteps) {
      throw Declined("a loop is too long to follow");
    }
  }

  static Traced literal(const c10::IValue& value) { return {value, Traced::kLiteral}; }

  const c10::IValue& inspect(const Traced& traced) {
    if (traced.origin >= 0) pinned_ |= onlyArgument(traced.origin);
    if (traced.origin != Traced::kLiteral && traced.value.isComplexDouble()) {
      throw Declined("a number is complex");
    }
    if (traced.value.isCapsule()) throw Declined("a value is a Python object");
    return traced.value;
  }

  void call(const Instruction& instruction, std::vector<Traced>& stack) {
    const auto first = stack.end() - count(instruction.inputs);
    const std::vector<Traced> inputs(first, stack.end());
    stack.erase(first, stack.end());
    switch (instruction.role) {
      case Role::Opaque: throw Declined("the program reaches " + instruction.name);
      case Role::Plain:
      case Role::Query: return evaluate(instruction, inputs, stack);
      case Role::View:
      case Role::Compute: return translate(instruction, inputs, stack);
    }
  }

 private:
  void evaluate(const Instruction& instruction, const std::vector<Traced>& inputs,
                std::vector<Traced>& stack) {
    const StandIns::Meaning* first = inputs.empty() ? nullptr : standIns_.find(inputs[0].value);
    if (first != nullptr && first->argument != nullptr) {
      if ((instruction.writes & kListContents) != 0) throw Declined("it changes a list argument");
      if (instruction.role == Role::Query) requirePlain(first->argument->toTensor());
    }
    Stack values = mapped(inputs, [&](const Traced& input) { return inspect(input); });
    instruction.call(values);
    const bool fromLiterals = std::ranges::all_of(
        inputs, [](const Traced& input) { return input.origin == Traced::kLiteral; });
    for (c10::IValue& value : values) {
      const int origin = fromLiterals && isSimple(value) ? Traced::kLiteral : Traced::kDerived;
      stack.push_back({std::move(value), origin});
    }
  }

  void translate(const Instruction& instruction, const std::vector<Traced>& inputs,
                 std::vector<Traced>& stack) {
    const c10::FunctionSchema& schema = *instruction.schema;
    if (schema.is_mutable() && !inputs.empty()) copyIfDisposable(inputs.front());
    auto arguments = mapped(inputs, [&](const Traced& input) { return toTranslator(input); });
    stoppedAtHostWork_ = rules_.is_cuda() && !anyOf(arguments, bringsDevice);
    if (stoppedAtHostWork_) throw Declined(kOnHost);
    applyAutocast(schema, arguments, rules_.type(), translator_);
    for (const aten::Value& result : translator_.call(schema, arguments)) {
      if (instruction.isPinned && instruction.role == Role::Compute && result.as<aten::Tensor>())
        aten::Translator::pin(*result.as<aten::Tensor>());
      stack.push_back({fromTranslator(result)});
    }
    if (isProduct(schema)) products_.emplace_back(position_, computed_.back().value());
    trace_.operators.push_back(schema.name());
  }

  /// The autograd node cannot write to an argument, as in `conv(x).relu_()`, but it can to a copy.
  void copyIfDisposable(const Traced& target) {
    StandIns::Meaning* meaning = standIns_.find(target.value);
    if (meaning == nullptr || meaning->translated || !contains(argumentLeaves_, meaning->leaf) ||
        !isDisposable(*meaning->argument)) {
      return;
    }
    const std::vector<aten::Value> arguments = {{tensorOf(*meaning)}, {}};
    const aten::Value copy = translator_.call(schemaOf("aten::clone", ""), arguments).front();
    meaning->leaf = -1;
    standIns_.bind(*meaning, *copy.as<aten::Tensor>());
  }

  static void requirePlain(const at::Tensor& tensor) {
    if (const char* reason = whyNotPlain(tensor)) throw Declined(reason);
  }

  aten::Value toTranslator(const Traced& traced) {
    const c10::IValue& value = traced.value;
    if (value.isTensor()) {
      if (StandIns::Meaning* meaning = standIns_.find(value)) return {tensorOf(*meaning)};
      return value.toTensor().defined() ? aten::toValue(value.toTensor().item()) : aten::Value();
    }
    if (value.isList()) {
      return {mapped(value.toListRef(), [&](const c10::IValue& element) {
        return toTranslator({element, traced.origin});
      })};
    }
    if (traced.origin >= 0) {
      if (!variables_.contains(traced.origin)) {
        trace_.scalars.push_back({.leaf = argumentLeaves_[traced.origin]});
        variables_[traced.origin] = translator_.variable(toNumber(value));
      }
      return variables_[traced.origin];
    }
    if (traced.origin == Traced::kDerived && value.isInt()) return translator_.size(value.toInt());
    if (traced.origin == Traced::kDerived && value.isDouble()) {
      trace_.scalars.push_back({.fixed = value.toDouble()});
      return translator_.variable(value.toDouble());
    }
    return aten::toValue(value);
  }

  /// An argument becomes an input of the Fusion when an operator first takes it.
  aten::Tensor tensorOf(StandIns::Meaning& meaning) {
    if (meaning.translated) return *meaning.translated;
    const at::Tensor& real = meaning.argument->toTensor();
    requirePlain(real);
    if (rules_.is_cuda() && real.is_cpu() && real.dim() == 0 && !needsGradient(real)) {
      trace_.scalars.push_back({.leaf = meaning.leaf});
      standIns_.bind(meaning, translator_.hostScalar(layoutOf(real).dtype));
    } else if (real.device() == trace_.device) {
      trace_.inputs.push_back(meaning.leaf);
      needsGradient_.push_back(needsGradient(real));
      mayChange_.push_back(mayChangeUnseen(real));
      standIns_.bind(meaning, translator_.input(layoutOf(real)));
    } else {
      throw Declined("its tensors are on different devices");
    }
    return meaning.translated.value();
  }

  c10::IValue fromTranslator(const aten::Value& value) {
    if (const auto* tensor = value.as<aten::Tensor>()) {
      computed_.push_back(*tensor);
      return standIns_.of(*tensor, trace_.device);
    }
    if (const auto* scalar = value.as<aten::Scalar>()) {
      return std::visit([](auto number) { return c10::IValue(number); }, scalar->value);
    }
    if (const auto* elements = value.as<std::vector<aten::Value>>()) {
      c10::impl::GenericList list(c10::TensorType::get());
      for (const aten::Value& element : *elements) list.push_back(fromTranslator(element));
      return list;
    }
    return at::Tensor();
  }

  /// Returns the recipe's part for `traced`.
  int addResult(const Traced& traced) {
    const void* identity = identityOf(traced.value);
    if (identity != nullptr && parts_.contains(identity)) return parts_[identity];
    Assembly::Part part = describe(traced);
    trace_.recipe.assembly.parts.push_back(std::move(part));
    return parts_[identity] = count(trace_.recipe.assembly.parts) - 1;
  }

  Assembly::Part describe(const Traced& traced) {
    using Kind = Assembly::Part::Kind;
    const c10::IValue& value = traced.value;
    if (traced.origin >= 0) return {Kind::Argument, argumentLeaves_[traced.origin]};
    if (const StandIns::Meaning* meaning = standIns_.find(value)) {
      if (meaning->leaf >= 0) return {Kind::Argument, meaning->leaf};
      results_.push_back(meaning->translated.value());
      return {Kind::Tensor, count(results_) - 1};
    }
    if (!value.isList() && !value.isTuple()) return {Kind::Constant, 0, inspect(traced)};
    return Assembly::containerLike(
        value, mapped(elementsOf(value),
                      [&](const c10::IValue& element) { return addResult({element}); }));
  }

  c10::Device rules_;  ///< whose eager behaviour is followed
  aten::Translator translator_;
  ArgumentSet& pinned_;
  Trace trace_;
  StandIns standIns_;
  std::vector<Traced> stack_;
  std::vector<int> argumentLeaves_;
  std::unordered_map<int, aten::Value> variables_;  ///< by argument position
  std::vector<bool> needsGradient_;
  std::vector<bool> mayChange_;
  std::vector<aten::Tensor> computed_;
  std::vector<aten::Tensor> results_;
  std::vector<TracedProduct> products_;
  std::unordered_map<const void*, int> parts_;
  int position_ = -1;
  int loopSteps_ = 0;
  bool stoppedAtHostWork_ = false;
};

/// Runs `step`, and says why if it meets something that PyTorch must run or reject.
template <class Step>
std::optional<std::string> refusalOf(Step step) {
  try {
    step();
    return std::nullopt;
  } catch (const c10::Error& error) {
    return error.what_without_backtrace();
  } catch (const InternalError&) {
    throw;
  } catch (const std::runtime_error& error) {
    return error.what();
  } catch (const std::out_of_range& error) {
    return error.what();
  }
}

/// What the whole Fusion is refused for, such as a gradient that cannot be derived, is blamed on
/// the first instruction with which a start of the routine is refused too.
std::optional<int> findCulprit(const Routine& routine, std::span<const c10::IValue> arguments,
                               c10::Device device, ArgumentSet& pinned) {
  const auto positions = std::views::iota(0, count(routine.instructions));
  const auto culprit = std::ranges::partition_point(positions, [&](int last) {
    const auto first = routine.instructions.begin();
    const Routine start{routine.parameters, routine.registers, {first, first + last + 1}};
    return !refusalOf([&] {
      Tracer tracer(arguments, device, writesTensors(routine), pinned);
      tracer.run(start);
      tracer.keepEverything();
      std::ignore = std::move(tracer).finish();
    });
  });
  return culprit == positions.end() ? std::nullopt : std::optional(*culprit);
}

}  // namespace

std::variant<Trace, Refusal> trace(const Routine& routine, std::span<const c10::IValue> arguments,
                                   ArgumentSet& pinned) {
  if (isDispatchIntercepted()) return Refusal{"a dispatch mode or a transform is active"};
  const c10::Device device = chooseDevice(routine, arguments);
  if (device.is_cpu() && cpuEngine == CpuEngine::PyTorch) {
    if (areScalarTensors(arguments)) return Refusal{kOnHost, {}, true};
    return Refusal{"no dense tensor is on a GPU"};
  }

  const auto refuse = [&](std::string reason, const auto& findInstruction) {
    // Splitting at the products first keeps the splits for other causes few and shallow.
    std::vector<int> products = productsIn(routine);
    if (!products.empty() && options().products != ProductMode::Always)
      return Refusal{"Braze cannot fuse all around this product", std::move(products), true};
    // The translator cannot say which numbers it had read when it declined.
    for (int i = 0; i < count(arguments); ++i) {
      if (arguments[i].isInt()) pinned |= onlyArgument(i);
    }
    Refusal refusal{std::move(reason)};
    if (const std::optional<int> culprit = findInstruction()) refusal.instructions = {*culprit};
    return refusal;
  };
  Tracer tracer(arguments, device, writesTensors(routine), pinned);
  if (auto reason = refusalOf([&] { tracer.run(routine); })) {
    if (tracer.stoppedAtHostWork()) return Refusal{*reason, {tracer.position()}, true};
    return refuse(*reason, [&] { return tracer.position(); });
  }
  std::variant<Trace, Refusal> result;
  if (auto reason = refusalOf([&] { result = std::move(tracer).finish(); })) {
    return refuse(*reason, [&] { return findCulprit(routine, arguments, device, pinned); });
  }
  return result;
}

}  // namespace braze::frontend
