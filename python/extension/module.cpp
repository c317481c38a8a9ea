// braze.lib.calls: from a Python call to a Callee in a fraction of the time that PyTorch's bindings
// take. It keeps to the stable ABI, so one build serves every version of Python.
#include <ATen/TracerMode.h>
#include <ATen/core/function_schema.h>
#include <torch/csrc/jit/runtime/jit_exception.h>

#include <utility>
#include <variant>

#include "csrc/base/containers.h"
#include "csrc/base/interrupt.h"
#include "frontend/python/callee.h"
#include "python/extension/callbacks.h"
#include "python/extension/libtorch_python.h"
#include "python/extension/values.h"

namespace braze::python {
namespace {

using frontend::Callee;
using frontend::Stack;

/// Holds warnings back until the thread has the GIL again.
class DeferredWarnings final : public c10::WarningHandler {
 public:
  void process(const c10::Warning& warning) override { warnings_.push_back(warning); }

  /// False if a filter made an error of one.
  [[nodiscard]] bool issue() const {
    return allOf(warnings_, [](const c10::Warning& warning) {
      const bool deprecates = std::holds_alternative<c10::DeprecationWarning>(warning.type());
      PyObject* category = deprecates ? PyExc_DeprecationWarning : PyExc_UserWarning;
      return PyErr_WarnEx(category, warning.msg().c_str(), /*stack_level=*/2) == 0;
    });
  }

 private:
  std::vector<c10::Warning> warnings_;
};

void raiseInPython(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const Interrupted&) {
    raiseInterrupt();
  } catch (const PythonError& error) {
    error.restore();
  } catch (const torch::jit::JITException& raised) {
    PyObject* jit = PyImport_ImportModule("torch.jit");
    PyObject* error = jit != nullptr ? PyObject_GetAttrString(jit, "Error") : nullptr;
    if (error != nullptr) PyErr_SetString(error, raised.what());
    Py_DecRef(error);
    Py_DecRef(jit);
  } catch (const std::exception&) {
    torch::translate_exception_to_python(failure);
  }
}

/// False with an error set if the call fails.
bool runWithoutGil(const Callee& callee, Stack& stack) {
  DeferredWarnings warnings;
  std::exception_ptr failure;
  PyThreadState* thread = PyEval_SaveThread();
  try {
    const c10::WarningUtils::WarningHandlerGuard deferring(&warnings);
    callee.run(stack);
  } catch (const Interrupted&) {
    failure = std::current_exception();
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  PyEval_RestoreThread(thread);
  if (!warnings.issue()) return false;
  if (failure) raiseInPython(failure);
  return !failure;
}

/// Dropping the last C++ reference to a tensor that Python holds takes the GIL, so these are kept
/// until the thread has it again.
c10::SmallVector<c10::IValue, 8> retained(const Stack& stack) {
  return {stack.begin(), stack.end()};
}

const Callee& calleeAt(PyObject* address) {
  return *static_cast<const Callee*>(PyLong_AsVoidPtr(address));
}

std::optional<Stack> bindPlainly(const Callee& callee, PyObject* positional) {
  const std::vector<c10::Argument>& parameters = callee.schema->arguments();
  const Py_ssize_t given = PyTuple_Size(positional);
  if (count(callee.bound) + given > count(parameters)) return std::nullopt;
  Stack stack;
  stack.reserve(parameters.size() + 1);
  append(stack, callee.bound);
  for (Py_ssize_t i = 0; stack.size() < parameters.size(); ++i) {
    const c10::Argument& parameter = parameters[stack.size()];
    if (i < given && parameter.kwarg_only()) return std::nullopt;
    std::optional<c10::IValue> value =
        i < given ? toValue(PyTuple_GetItem(positional, i), *parameter.type())
                  : parameter.default_value();
    if (!value) return std::nullopt;
    stack.push_back(*std::move(value));
  }
  return stack;
}

/// (address, tuple of arguments). Gives NotImplemented, having done nothing, for a call that needs
/// TorchScript's own binding.
PyObject* callFunction(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t /*count*/) {
  const Callee& callee = calleeAt(arguments[0]);
  const bool isPlain = !at::tracer::impl::is_dispatch_enabled() &&
                       isConvertible(*callee.schema->returns()[0].type());
  std::optional<Stack> stack = isPlain ? bindPlainly(callee, arguments[1]) : std::nullopt;
  if (!stack) return Py_NewRef(Py_NotImplemented);
  const auto inputs = retained(*stack);
  return runWithoutGil(callee, *stack) ? toObject(stack->back()) : nullptr;
}

/// (address, list or tuple of inputs), giving a list. With `kConsumes` it empties the list first,
/// so that each input is freed after its last use.
template <bool kConsumes>
PyObject* callGraph(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t /*count*/) {
  PyObject* given = arguments[1];
  const auto item = PyList_Check(given) ? PyList_GetItem : PyTuple_GetItem;
  Stack stack(PySequence_Size(given));
  for (int i = 0; i < count(stack); ++i) stack[i] = toValue(item(given, i));
  if (kConsumes && PyList_SetSlice(given, 0, count(stack), nullptr) != 0) return nullptr;
  const auto inputs = kConsumes ? retained({}) : retained(stack);
  return runWithoutGil(calleeAt(arguments[0]), stack) ? toList(stack) : nullptr;
}

PyMethodDef method(const char* name, decltype(&callFunction) function) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(function)), METH_FASTCALL};
}

}  // namespace
}  // namespace braze::python

PyMODINIT_FUNC PyInit_calls() {
  using namespace braze::python;
  static std::array<PyMethodDef, 4> methods = {method("call_function", callFunction),
                                               method("call_graph", callGraph<false>),
                                               method("consume_and_call_graph", callGraph<true>)};
  static PyModuleDef module = {PyModuleDef_HEAD_INIT, "calls", nullptr, 0, methods.data()};
  PyObject* created = PyModule_Create(&module);
  if (created == nullptr) return nullptr;
  // The package hands these to the library, which does not link against Python.
  PyModule_AddIntConstant(created, "CALL_PYTHON", reinterpret_cast<long>(&callPython));
  PyModule_AddIntConstant(created, "IS_INTERRUPTED", reinterpret_cast<long>(&isInterrupted));
  PyModule_AddIntConstant(created, "PAUSE_OTHER_THREADS",
                          reinterpret_cast<long>(&pauseOtherThreads));
  return created;
}
