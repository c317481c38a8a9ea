#include "frontend/aten/value.h"

#include <ATen/core/ivalue.h>

#include "csrc/base/containers.h"

namespace braze::aten {

Value toValue(const c10::IValue& literal) {
  if (literal.isNone()) return {};
  if (literal.isBool()) return {Scalar{literal.toBool()}};
  if (literal.isInt()) return {Scalar{literal.toInt()}};
  if (literal.isDouble()) return {Scalar{literal.toDouble()}};
  if (literal.isString()) return {literal.toStringRef()};
  if (literal.isDevice()) return {literal.toDevice()};
  if (literal.isList()) return {mapped(literal.toListRef(), toValue)};
  throw Declined("an argument is a " + literal.tagKind());
}

}  // namespace braze::aten
