// The ways from the library back into Python. Each takes the GIL itself.
#pragma once

#include <Python.h>

#include <stdexcept>

#include "frontend/graph/routine.h"

namespace braze::python {

/// Carries the exception that is set in Python through the library's frames.
class PythonError : public std::runtime_error {
 public:
  /// Takes the exception over. Needs the GIL.
  PythonError();
  /// Sets it again. Needs the GIL.
  void restore() const;

 private:
  c10::IValue exception_;
};

/// A frontend::PythonCaller.
void callPython(void* function, frontend::Stack& stack, size_t arguments);

/// A frontend::ThreadPause.
void pauseOtherThreads(const std::function<void()>& work);

/// Runs Python's signal handlers, and says whether one raised. Python raises that exception when it
/// next runs, unless `raiseInterrupt` comes first.
bool isInterrupted();
/// Sets that exception. Needs the GIL.
void raiseInterrupt();

}  // namespace braze::python
