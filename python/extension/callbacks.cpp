#include "python/extension/callbacks.h"

#include <chrono>
#include <optional>
#include <thread>
#include <utility>

#include "python/extension/values.h"

namespace braze::python {
namespace {

/// Only the main thread touches it.
std::optional<PythonError> interrupt;

int raiseIfStillPending(void* /*unused*/) {
  if (!interrupt) return 0;
  raiseInterrupt();
  return -1;
}

}  // namespace

PythonError::PythonError() : std::runtime_error("Python raised an exception") {
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback != nullptr) PyException_SetTraceback(value, traceback);
  exception_ = toValue(value);
  for (PyObject* part : {type, value, traceback}) Py_DecRef(part);
}

void PythonError::restore() const {
  PyObject* value = toObject(exception_);
  PyErr_Restore(PyObject_Type(value), value, PyException_GetTraceback(value));
}

void callPython(void* function, frontend::Stack& stack, size_t arguments) {
  const Gil gil;
  PyObject* given = toList(c10::ArrayRef(stack).slice(stack.size() - arguments));
  stack.resize(stack.size() - arguments);
  PyObject* results = given == nullptr ? nullptr
                                       : PyObject_CallFunctionObjArgs(
                                             static_cast<PyObject*>(function), given, nullptr);
  Py_DecRef(given);
  if (results == nullptr) throw PythonError();
  for (Py_ssize_t i = 0; i < PyTuple_Size(results); ++i)
    stack.push_back(toValue(PyTuple_GetItem(results, i)));
  Py_DecRef(results);
}

void pauseOtherThreads(const std::function<void()>& work) {
  if (Py_IsInitialized() == 0) return work();
  const Gil gil;
  // A thread that has just let go of the GIL to synchronise gets as far as the driver.
  std::this_thread::sleep_for(std::chrono::microseconds(200));
  work();
}

bool isInterrupted() {
  if (Py_IsInitialized() == 0) return false;
  const Gil gil;
  if (PyErr_CheckSignals() == 0) return false;
  interrupt.emplace();
  Py_AddPendingCall(raiseIfStillPending, nullptr);
  return true;
}

void raiseInterrupt() {
  if (!interrupt) return PyErr_SetNone(PyExc_KeyboardInterrupt);
  const std::optional<PythonError> error = std::exchange(interrupt, std::nullopt);
  error->restore();
}

}  // namespace braze::python
