#include "python/extension/values.h"

#include <ATen/core/jit_type.h>

#include <utility>
#include <vector>

#include "csrc/base/containers.h"
#include "python/extension/libtorch_python.h"

namespace braze::python {
namespace {

using c10::TypeKind;

class HeldObject final : public torch::CustomClassHolder {
 public:
  explicit HeldObject(PyObject* object) : object_(Py_NewRef(object)) {}
  HeldObject(const HeldObject&) = delete;
  HeldObject& operator=(const HeldObject&) = delete;
  ~HeldObject() override {
    const Gil gil;
    Py_DecRef(object_);
  }

  [[nodiscard]] PyObject* newReference() const { return Py_NewRef(object_); }

 private:
  PyObject* object_;
};

bool isPlainTensor(PyObject* object) {
  const auto* type = reinterpret_cast<PyObject*>(Py_TYPE(object));
  return type == THPVariableClass || type == ParameterClass;
}

const at::Tensor& tensorIn(PyObject* object) {
  return reinterpret_cast<TensorObject*>(object)->tensor;
}

std::optional<c10::IValue> toInteger(PyObject* object) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
  return overflow == 0 ? std::optional<c10::IValue>(value) : std::nullopt;
}

std::optional<c10::IValue> toContainer(PyObject* object, const c10::Type& type) {
  const bool isList = type.kind() == TypeKind::ListType;
  const bool givenAsList = PyList_CheckExact(object);
  if (!PyTuple_CheckExact(object) && !(isList && givenAsList)) return std::nullopt;
  const Py_ssize_t length = PySequence_Size(object);
  const c10::ArrayRef<c10::TypePtr> types = type.containedTypes();
  if (!isList && length != count(types)) return std::nullopt;

  std::vector<c10::IValue> elements;
  for (Py_ssize_t i = 0; i < length; ++i) {
    PyObject* item = givenAsList ? PyList_GetItem(object, i) : PyTuple_GetItem(object, i);
    std::optional<c10::IValue> element = toValue(item, *types[isList ? 0 : i]);
    if (!element) return std::nullopt;
    elements.push_back(*std::move(element));
  }
  if (!isList) return c10::ivalue::Tuple::create(std::move(elements));
  c10::impl::GenericList list(types[0]);
  list.reserve(elements.size());
  for (c10::IValue& element : elements) list.push_back(std::move(element));
  return list;
}

template <auto kNew, auto kSetItem>
PyObject* toSequence(c10::ArrayRef<c10::IValue> values) {
  PyObject* sequence = kNew(count(values));
  for (int i = 0; sequence != nullptr && i < count(values); ++i) {
    PyObject* item = toObject(values[i]);
    if (item == nullptr || kSetItem(sequence, i, item) != 0)
      Py_DecRef(std::exchange(sequence, nullptr));
  }
  return sequence;
}

}  // namespace

bool isConvertible(const c10::Type& type) {
  switch (type.kind()) {
    case TypeKind::TensorType:
    case TypeKind::IntType:
    case TypeKind::FloatType:
    case TypeKind::BoolType:
    case TypeKind::NoneType: return true;
    case TypeKind::TupleType:
      if (type.expectRef<c10::TupleType>().name()) return false;
      [[fallthrough]];
    case TypeKind::ListType:
    case TypeKind::OptionalType:
      return allOf(type.containedTypes(),
                   [](const c10::TypePtr& part) { return isConvertible(*part); });
    default: return false;
  }
}

std::optional<c10::IValue> toValue(PyObject* object, const c10::Type& type) {
  switch (type.kind()) {
    case TypeKind::TensorType:
      if (isPlainTensor(object)) return tensorIn(object);
      break;
    case TypeKind::IntType:
      if (PyLong_CheckExact(object)) return toInteger(object);
      break;
    case TypeKind::FloatType:
      if (PyFloat_CheckExact(object)) return PyFloat_AsDouble(object);
      break;
    case TypeKind::BoolType:
      if (PyBool_Check(object)) return object == Py_True;
      break;
    case TypeKind::OptionalType:
      if (object == Py_None) return c10::IValue();
      return toValue(object, *type.expectRef<c10::OptionalType>().getElementType());
    case TypeKind::ListType:
    case TypeKind::TupleType:
      if (isConvertible(type)) return toContainer(object, type);
      break;
    default: break;
  }
  return std::nullopt;
}

c10::IValue toValue(PyObject* object) {
  if (PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject*>(THPVariableClass)))
    return tensorIn(object);
  if (PyBool_Check(object)) return object == Py_True;
  if (PyFloat_Check(object)) return PyFloat_AsDouble(object);
  if (object == Py_None) return {};
  if (auto integer = PyLong_Check(object) ? toInteger(object) : std::nullopt) return *integer;
  return c10::IValue::make_capsule(c10::make_intrusive<HeldObject>(object));
}

PyObject* toObject(const c10::IValue& value) {
  if (value.isTensor()) return THPVariable_Wrap(value.toTensor());
  if (value.isInt()) return PyLong_FromLongLong(value.toInt());
  if (value.isDouble()) return PyFloat_FromDouble(value.toDouble());
  if (value.isBool()) return PyBool_FromLong(static_cast<long>(value.toBool()));
  if (value.isList()) return toList(value.toListRef());
  if (value.isTuple())
    return toSequence<PyTuple_New, PyTuple_SetItem>(value.toTupleRef().elements().asArrayRef());
  if (value.isNone()) return Py_NewRef(Py_None);
  if (value.isCapsule()) return static_cast<const HeldObject&>(*value.toCapsule()).newReference();
  PyErr_Format(PyExc_TypeError, "Braze cannot return a %s", value.tagKind().c_str());
  return nullptr;
}

PyObject* toList(c10::ArrayRef<c10::IValue> values) {
  return toSequence<PyList_New, PyList_SetItem>(values);
}

}  // namespace braze::python
