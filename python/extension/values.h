// Between Python's objects and the values on a Stack. All of these need the GIL.
#pragma once

#include <ATen/core/ivalue.h>
#include <Python.h>

#include <optional>

namespace braze::python {

/// Holds the GIL, on any thread.
class Gil {
 public:
  Gil() = default;
  Gil(const Gil&) = delete;
  Gil& operator=(const Gil&) = delete;
  ~Gil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = PyGILState_Ensure();
};

/// Whether `type` is made of tensors and numbers, in lists, plain tuples and optionals.
[[nodiscard]] bool isConvertible(const c10::Type& type);

/// Gives nothing unless `object` is exactly a `type`: no subclass, and nothing to coerce.
[[nodiscard]] std::optional<c10::IValue> toValue(PyObject* object, const c10::Type& type);

/// A tensor of any class, a number that fits or None; or else a capsule that holds the object.
[[nodiscard]] c10::IValue toValue(PyObject* object);

/// A new reference, or null with an error set. The value is such a capsule, or its type is
/// convertible.
[[nodiscard]] PyObject* toObject(const c10::IValue& value);
[[nodiscard]] PyObject* toList(c10::ArrayRef<c10::IValue> values);

}  // namespace braze::python
