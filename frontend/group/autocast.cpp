#include "frontend/group/autocast.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include <functional>
#include <initializer_list>
#include <string_view>

#include "csrc/base/containers.h"
#include "frontend/aten/data_types.h"
#include "frontend/call/autocast_state.h"
#include "frontend/graph/routine.h"

namespace braze::frontend {
namespace {

enum class Policy : uint8_t {
  Unchanged,
  Float32,
  Float32Result,
  Float32IfSummed,  ///< unless the tensor has the sizes that are asked for
  Reduced,
  Widest,
  Banned,
};

/// The dispatcher says whether an operator is autocast, but not how. Most go to float32.
Policy policyOf(const c10::FunctionSchema& schema, c10::DeviceType device) {
  const std::string_view name = std::string_view(schema.name()).substr(sizeof("aten:"));
  const auto isAmong = [&](std::initializer_list<std::string_view> names) {
    return contains(names, name);
  };
  const bool cuda = device == c10::kCUDA;
  const auto handle = c10::Dispatcher::singleton().findSchema(schema.operator_name());
  if (!handle || schema.is_mutable()) return Policy::Unchanged;

  if (!handle->hasKernelForDispatchKey(cuda ? c10::DispatchKey::AutocastCUDA
                                            : c10::DispatchKey::AutocastCPU)) {
    // Eager composes these of operators that are autocast.
    if (name == "nll_loss_nd") return Policy::Float32;
    if (!cuda) return Policy::Unchanged;
    if (isAmong({"special_softmax", "special_log_softmax", "linalg_norm"}))
      return Policy::Float32Result;
    if (name == "sum_to_size") return Policy::Float32IfSummed;
    return isAmong({"cross_entropy_loss", "square", "arccos", "arcsin", "special_erfinv",
                    "special_expm1", "special_log1p", "special_logsumexp"})
               ? Policy::Float32
               : Policy::Unchanged;
  }
  if (isAmong({"prelu", "linear", "matmul", "mm", "bmm", "mv", "addmm", "linalg_vecdot"})) {
    return Policy::Reduced;
  }
  if (isAmong({"addcdiv", "addcmul", "atan2", "dot", "vdot", "cat", "stack"})) {
    return Policy::Widest;
  }
  if (cuda && name == "binary_cross_entropy") return Policy::Banned;
  if (cuda && isAmong({"prod", "sum", "cumprod", "cumsum", "softmax", "log_softmax",
                       "linalg_vector_norm"})) {
    return Policy::Float32Result;
  }
  return Policy::Float32;
}

bool isEligible(const aten::Value& value) {
  const auto* tensor = value.as<aten::Tensor>();
  return tensor != nullptr && isFloating(tensor->dtype()) && tensor->dtype() != DataType::Float64 &&
         !tensor->isHostScalar();
}

bool hasSizes(const aten::Value& tensor, const aten::Value& sizes) {
  const auto* x = tensor.as<aten::Tensor>();
  const auto* list = sizes.as<std::vector<aten::Value>>();
  return x != nullptr && list != nullptr &&
         std::ranges::equal(x->sizes(), *list, [](int64_t size, const aten::Value& given) {
           const auto* scalar = given.as<aten::Scalar>();
           return scalar != nullptr && scalar->value == Number(size);
         });
}

void forEachEligible(std::vector<aten::Value>& values,
                     const std::function<void(aten::Value&)>& visit) {
  for (aten::Value& value : values) {
    if (auto* list = std::get_if<std::vector<aten::Value>>(&value.held)) {
      forEachEligible(*list, visit);
    } else if (isEligible(value)) {
      visit(value);
    }
  }
}

void castAll(std::vector<aten::Value>& arguments, c10::ScalarType dtype,
             aten::Translator& translator) {
  const c10::FunctionSchema& to = schemaOf("aten::to", "dtype");
  forEachEligible(arguments, [&](aten::Value& value) {
    const std::vector<aten::Value> cast = {value, aten::toValue(dtype), aten::toValue(false),
                                           aten::toValue(false), aten::Value()};
    value = translator.call(to, cast).front();
  });
}

}  // namespace

void applyAutocast(const c10::FunctionSchema& schema, std::vector<aten::Value>& arguments,
                   c10::DeviceType device, aten::Translator& translator) {
  if (!at::autocast::is_autocast_enabled(device)) return;
  const c10::ScalarType reduced = at::autocast::get_autocast_dtype(device);
  switch (policyOf(schema, device)) {
    case Policy::Unchanged: return;
    case Policy::Banned: throw aten::Declined("autocast forbids " + schema.name());
    case Policy::Reduced: return castAll(arguments, reduced, translator);
    case Policy::Float32: return castAll(arguments, c10::kFloat, translator);
    case Policy::Float32Result: {
      aten::Value& dtype = arguments[schema.argumentIndexWithName("dtype").value()];
      if (isEligible(arguments[0]) && dtype.as<aten::None>() != nullptr) {
        dtype = aten::toValue(c10::kFloat);
      }
      return;
    }
    case Policy::Float32IfSummed:
      if (!hasSizes(arguments[0], arguments[1])) castAll(arguments, c10::kFloat, translator);
      return;
    case Policy::Widest: {
      c10::ScalarType widest = reduced;
      forEachEligible(arguments, [&](const aten::Value& value) {
        const c10::ScalarType dtype = aten::toScalarType(value.as<aten::Tensor>()->dtype());
        if (dtype == c10::kFloat) {
          widest = dtype;
        } else if (dtype != reduced) {
          throw aten::Declined("autocast meets a half type other than its own");
        }
      });
      return castAll(arguments, widest, translator);
    }
  }
}

}  // namespace braze::frontend
