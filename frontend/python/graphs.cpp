// What the Python package calls to fuse TorchScript functions and FX graphs.
#include <torch/csrc/jit/api/compilation_unit.h>
#include <torch/custom_class.h>

#include <utility>

#include "csrc/base/containers.h"
#include "frontend/fx/graph.h"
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

/// An FX graph, or one call of it that holds its arguments.
struct FxHandle : torch::CustomClassHolder {
  std::shared_ptr<FxGraph> graph;
  Stack arguments;

  /// Takes (self, tensors, numbers) from the stack. The graph has its tensors first.
  static std::pair<std::shared_ptr<FxGraph>, Stack> takeCall(Stack& stack) {
    std::shared_ptr<FxGraph> graph = stack[0].toCustomClass<FxHandle>()->graph;
    Stack arguments;
    arguments.reserve(graph->parameters());
    append(arguments, stack[1].toListRef());
    append(arguments, stack[2].toListRef());
    stack.clear();
    return {std::move(graph), std::move(arguments)};
  }
};

/// The results as a list.
c10::IValue runFx(FxGraph& graph, Stack stack) {
  TORCH_CHECK(count(stack) == graph.parameters(), "wrong number of arguments");
  graph.run(stack);
  c10::impl::GenericList results(c10::AnyType::get());
  results.reserve(stack.size());
  for (c10::IValue& result : stack) {
    const bool undefined = result.isTensor() && !result.toTensor().defined();
    results.push_back(undefined ? c10::IValue() : std::move(result));
  }
  return results;
}

bool registerGraphs() {
  defineOperator("fuse(Any carrier, Any module) -> str", fuseIntoCarrier);

  torch::class_<FxHandle> handle("braze", "FxGraph");
  const auto method = [&](const std::string& name, const std::string& rest, BoxedCall call) {
    handle._def_unboxed(
        name, std::move(call),
        jit::parseSchema(name + "(__torch__.torch.classes.braze.FxGraph self" + rest));
  };
  method("run", ", Tensor?[] tensors, Scalar[] numbers) -> Any", [](Stack& stack) {
    auto [graph, arguments] = FxHandle::takeCall(stack);
    stack.push_back(runFx(*graph, std::move(arguments)));
  });
  // In two steps, Python can let go of the arguments, and each is freed after its last use.
  method("bind", ", Tensor?[] tensors, Scalar[] numbers) -> Any", [](Stack& stack) {
    const auto call = c10::make_intrusive<FxHandle>();
    std::tie(call->graph, call->arguments) = FxHandle::takeCall(stack);
    stack.emplace_back(call);
  });
  method("resume", ") -> Any", [](Stack& stack) {
    const auto call = jit::pop(stack).toCustomClass<FxHandle>();
    stack.push_back(runFx(*call->graph, std::exchange(call->arguments, {})));
  });
  defineOperator("load_fx(Any graph) -> Any", [](Stack& stack) {
    const auto loaded = c10::make_intrusive<FxHandle>();
    loaded->graph = std::make_shared<FxGraph>(lowerFx(stack.back()));
    stack.back() = loaded;
  });
  return true;
}

[[maybe_unused]] const bool kGraphsRegistered = registerGraphs();

}  // namespace
}  // namespace braze::frontend
