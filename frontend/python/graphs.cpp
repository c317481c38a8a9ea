// What the Python package calls to fuse TorchScript functions and FX graphs.
#include <ATen/Context.h>
#include <torch/csrc/jit/api/compilation_unit.h>

#include <bit>
#include <mutex>
#include <utility>

#include "csrc/base/containers.h"
#include "frontend/call/signature.h"
#include "frontend/fx/function.h"
#include "frontend/fx/graph.h"
#include "frontend/python/callee.h"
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

/// (its owner, its address)
c10::IValue forPython(BoxedCall run, const c10::FunctionSchema* schema = nullptr,
                      Stack bound = {}) {
  const auto callee = c10::make_intrusive<Callee>();
  callee->run = std::move(run);
  callee->schema = schema;
  callee->bound = std::move(bound);
  return c10::ivalue::Tuple::create(c10::IValue::make_capsule(callee),
                                    reinterpret_cast<int64_t>(callee.get()));
}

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
  jit::Function& fused = addFunction(*unit, fuseFunction(*source));
  jit::push(stack, fused.name(),
            forPython([unit, &fused](Stack& arguments) { fused.run(arguments); },
                      &fused.getSchema(), module.isObject() ? Stack{module} : Stack{}));
}

void loadFx(Stack& stack) {
  const bool tunes = jit::pop(stack).toBool();
  const auto graph = std::make_shared<FxGraph>(lowerFx(stack.back()), tunes);
  stack.back() = forPython([graph](Stack& inputs) {
    TORCH_CHECK(count(inputs) == graph->parameters(), "wrong number of arguments");
    graph->run(inputs);
  });
}

const BoxedCall& callAt(const c10::IValue& address) {
  return std::bit_cast<const Callee*>(address.toInt())->run;
}

void defineWrappers() {
  defineOperator("with_versions_bumped(int graph, int[] written) -> Any", [](Stack& stack) {
    std::vector<int64_t> written = jit::pop(stack).toIntVector();
    stack.back() = forPython(withVersionsBumped(callAt(stack.back()), std::move(written)));
  });
  // `compile` is the address of a Python function that gives the address of a backward graph.
  defineOperator(
      "with_autograd_node(int forward, int results, int[] tangents, int[][] orders, "
      "int[] differentiated, int caller, int compile) -> Any",
      [](Stack& stack) {
        const auto arguments = jit::pop(stack, 7);
        FxDerivative derivative{.results = arguments[1].toInt(),
                                .differentiated = arguments[4].toIntVector()};
        for (const c10::IValue& result : arguments[2].toListRef()) {
          derivative.tangents.push_back(
              {result.toInt(), arguments[3].toListRef()[derivative.tangents.size()].toIntVector()});
        }
        derivative.compile = [call = std::bit_cast<PythonCaller>(arguments[5].toInt()),
                              function = std::bit_cast<void*>(arguments[6].toInt())](
                                 const std::vector<int64_t>& absent) {
          Stack values(absent.begin(), absent.end());
          call(function, values, values.size());
          return &callAt(values.back());
        };
        stack.push_back(forPython(withAutogradNode(callAt(arguments[0]), std::move(derivative))));
      });
}

at::Generator generatorOf(const c10::IValue& device) {
  return at::globalContext().defaultGenerator(device.toDevice());
}

/// With these, a backward graph draws again what its forward graph drew.
void defineGeneratorAccess() {
  defineOperator("generator_state(Device device) -> Tensor", [](Stack& stack) {
    at::Generator generator = generatorOf(stack.back());
    const std::lock_guard lock(generator.mutex());
    stack.back() = generator.get_state();
  });
  defineOperator("set_generator_state(Tensor state, Device device) -> ()", [](Stack& stack) {
    at::Generator generator = generatorOf(jit::pop(stack));
    const std::lock_guard lock(generator.mutex());
    generator.set_state(jit::pop(stack).toTensor());
  });
}

bool registerGraphs() {
  defineGeneratorAccess();
  defineWrappers();
  defineOperator("most_bytes_copied_for_safety() -> int", [](Stack& stack) {
    stack.emplace_back(static_cast<int64_t>(kMostBytesCopiedForSafety));
  });
  defineOperator("fuse(Any carrier, Any module) -> (str, Any)", fuseIntoCarrier);
  defineOperator("load_fx(Any graph, bool tunes) -> Any", loadFx);
  return true;
}

[[maybe_unused]] const bool kGraphsRegistered = registerGraphs();

}  // namespace
}  // namespace braze::frontend
