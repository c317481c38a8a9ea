#include "frontend/group/stand_ins.h"

#include <utility>

#include "csrc/base/containers.h"
#include "frontend/aten/data_types.h"
#include "frontend/call/assembly.h"
#include "frontend/call/signature.h"

namespace braze::frontend {
namespace {

at::Tensor makeStandIn(c10::ScalarType dtype, c10::Device device) {
  const c10::DispatchKeySet keys(device.is_cuda() ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU);
  return at::detail::make_tensor<c10::TensorImpl>(keys, c10::scalarTypeToTypeMeta(dtype), device);
}

at::Tensor standInFor(const at::Tensor& real) {
  if (whyNotPlain(real) != nullptr) return makeStandIn(c10::kFloat, c10::kCPU);
  at::Tensor standIn = makeStandIn(real.scalar_type(), real.device());
  standIn.unsafeGetTensorImpl()->set_sizes_and_strides(real.sizes(), real.strides());
  return standIn;
}

}  // namespace

c10::IValue StandIns::addArgument(const c10::IValue& argument) {
  Meaning meaning{.leaf = leaves_++, .argument = &argument};
  if (argument.isTensor() && argument.toTensor().defined()) {
    meaning.standIn = standInFor(argument.toTensor());
  } else if (argument.isList()) {
    c10::impl::GenericList list(argument.toList().elementType());
    for (const c10::IValue& element : argument.toListRef()) list.push_back(addArgument(element));
    meaning.standIn = list;
  } else if (argument.isTuple()) {
    meaning.standIn = c10::ivalue::Tuple::create(mapped(
        elementsOf(argument), [&](const c10::IValue& element) { return addArgument(element); }));
  } else {
    return argument;
  }
  return add(std::move(meaning)).standIn;
}

c10::IValue StandIns::of(const aten::Tensor& tensor, c10::Device device) {
  if (!byTensor_.contains(&tensor.state())) {
    const c10::Device where = tensor.isHostScalar() ? c10::kCPU : device;
    bind(add({.standIn = makeStandIn(aten::toScalarType(tensor.dtype()), where)}), tensor);
  }
  const c10::IValue& standIn = byTensor_[&tensor.state()]->standIn;
  standIn.unsafeToTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides());
  return standIn;
}

void StandIns::bind(Meaning& meaning, const aten::Tensor& tensor) {
  meaning.translated = tensor;
  byTensor_[&tensor.state()] = &meaning;
}

StandIns::Meaning* StandIns::find(const c10::IValue& value) {
  const auto found = meanings_.find(identityOf(value));
  return found == meanings_.end() ? nullptr : &found->second;
}

StandIns::Meaning& StandIns::add(Meaning meaning) {
  const void* identity = identityOf(meaning.standIn);
  return meanings_[identity] = std::move(meaning);
}

}  // namespace braze::frontend
