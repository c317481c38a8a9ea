// What the Python package calls to fuse TorchScript functions and FX graphs.
#include <ATen/core/LegacyTypeDispatch.h>
#include <torch/csrc/jit/api/compilation_unit.h>
#include <torch/custom_class.h>

#include <utility>

#include "frontend/fx/lower.h"
#include "frontend/group/form_groups.h"
#include "frontend/python/operators.h"
#include "frontend/torchscript/fused_function.h"

namespace braze::frontend {
namespace {

namespace jit = torch::jit;

// Python calls only functions that a compilation unit holds, and the one way to add a function of
// our own class is private. An explicit instantiation may name a private member.
jit::Function& addFunction(jit::CompilationUnit& unit, std::unique_ptr<jit::Function> function);

template <auto kRegister>
struct UnitAccess {
  friend jit::Function& addFunction(jit::CompilationUnit& unit,
                                    std::unique_ptr<jit::Function> function) {
    return (unit.*kRegister)(std::move(function));
  }
};
template struct UnitAccess<&jit::CompilationUnit::register_function>;

/// Python can hand over neither a function nor a compilation unit, but it can a module. So the
/// carrier's unit has a function `source` whose one node names the type of the one to fuse.
void fuseIntoCarrier(Stack& stack) {
  const c10::IValue module = jit::pop(stack);
  const auto unit = jit::pop(stack).toObject()->compilation_unit();
  jit::Function* source = nullptr;
  if (module.isObject()) {
    source = &module.toObjectRef().type()->getMethod("forward");
  } else {
    const jit::Node* node =
        jit::toGraphFunction(unit->get_function("source")).graph()->nodes().front();
    source = node->ty(c10::Symbol::attr("function"))->expectRef<c10::FunctionType>().function();
  }
  stack.emplace_back(addFunction(*unit, fuseFunction(*source)).name());
}

/// AOTAutograd makes each graph's first call under a dispatch mode, to check custom operators.
/// As with any compiler's kernels, modes do not see into the groups of an FX graph.
Routine withGroupsHiddenFromModes(Routine routine) {
  for (Instruction& instruction : routine.instructions) {
    if (instruction.name != kGroupName) continue;
    instruction.call = [call = std::move(instruction.call)](Stack& stack) {
      c10::impl::LocalDispatchKeySet keys = c10::impl::tls_local_dispatch_key_set();
      keys.included_ = keys.included_ - c10::python_ks;
      const c10::impl::ForceDispatchKeyGuard guard(keys);
      call(stack);
    };
  }
  return routine;
}

/// An FX graph that is ready to run, or one call of it that holds its arguments.
struct FxGraph : torch::CustomClassHolder {
  std::shared_ptr<const Routine> routine;
  Stack arguments;

  /// Takes (self, tensors, numbers) from the stack. The routine has its tensors first.
  static std::pair<c10::intrusive_ptr<FxGraph>, Stack> takeCall(Stack& stack) {
    auto self = stack[0].toCustomClass<FxGraph>();
    Stack arguments;
    arguments.reserve(self->routine->parameters + self->routine->results.size());
    for (const c10::IValue& list : {stack[1], stack[2]}) {
      arguments.insert(arguments.end(), list.toListRef().begin(), list.toListRef().end());
    }
    TORCH_CHECK(std::cmp_equal(arguments.size(), self->routine->parameters),
                "wrong number of arguments");
    stack.clear();
    return {std::move(self), std::move(arguments)};
  }

  [[nodiscard]] c10::IValue run(Stack stack) const {
    // AOTAutograd sees to gradients, views and version counters, and has made autocast explicit.
    const at::AutoDispatchBelowADInplaceOrView noAutograd;
    const c10::impl::ExcludeDispatchKeyGuard noAutocast(c10::autocast_dispatch_keyset);
    frontend::run(*routine, stack);
    c10::impl::GenericList results(c10::AnyType::get());
    results.reserve(stack.size());
    for (c10::IValue& result : stack) {
      const bool undefined = result.isTensor() && !result.toTensor().defined();
      results.push_back(undefined ? c10::IValue() : std::move(result));
    }
    return results;
  }
};

bool registerGraphs() {
  defineOperator("fuse(Any carrier, Any module) -> str", fuseIntoCarrier);

  torch::class_<FxGraph> graph("braze", "FxGraph");
  const auto method = [&](const std::string& name, const std::string& rest, BoxedCall call) {
    graph._def_unboxed(
        name, std::move(call),
        jit::parseSchema(name + "(__torch__.torch.classes.braze.FxGraph self" + rest));
  };
  method("run", ", Tensor[] tensors, Scalar[] numbers) -> Any", [](Stack& stack) {
    auto [self, arguments] = FxGraph::takeCall(stack);
    stack.push_back(self->run(std::move(arguments)));
  });
  // In two steps, Python can let go of the arguments, and each is freed after its last use.
  method("bind", ", Tensor[] tensors, Scalar[] numbers) -> Any", [](Stack& stack) {
    auto [self, arguments] = FxGraph::takeCall(stack);
    const auto call = c10::make_intrusive<FxGraph>();
    call->routine = self->routine;
    call->arguments = std::move(arguments);
    stack.emplace_back(call);
  });
  method("resume", ") -> Any", [](Stack& stack) {
    const auto self = jit::pop(stack).toCustomClass<FxGraph>();
    TORCH_CHECK(std::cmp_equal(self->arguments.size(), self->routine->parameters), "not bound");
    stack.push_back(self->run(std::exchange(self->arguments, {})));
  });
  defineOperator("load_fx(Any graph) -> Any", [](Stack& stack) {
    const auto loaded = c10::make_intrusive<FxGraph>();
    loaded->routine =
        std::make_shared<Routine>(withGroupsHiddenFromModes(formGroups(lowerFx(stack.back()))));
    stack.back() = loaded;
  });
  return true;
}

[[maybe_unused]] const bool kGraphsRegistered = registerGraphs();

}  // namespace
}  // namespace braze::frontend
