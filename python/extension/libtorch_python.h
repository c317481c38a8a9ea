// What the extension takes from libtorch_python, whose own headers would tie it to one version of
// Python.
#pragma once

#include <ATen/core/Tensor.h>
#include <Python.h>

#include <exception>

extern PyObject* THPVariableClass;
extern PyObject* ParameterClass;
PyObject* THPVariable_Wrap(const at::TensorBase& tensor);

namespace torch {
void translate_exception_to_python(const std::exception_ptr& exception);
}  // namespace torch

namespace braze::python {

/// How an instance of torch.Tensor begins.
struct TensorObject {
  PyObject header;
  at::Tensor tensor;
};

}  // namespace braze::python
