#include "frontend/call/assembly.h"

#include <ATen/core/jit_type.h>

#include <utility>

#include "csrc/base/containers.h"

namespace braze::frontend {

Assembly::Part Assembly::containerLike(const c10::IValue& container, std::vector<int> elements) {
  if (container.isList())
    return {Part::Kind::List, 0, {}, std::move(elements), container.toList().elementType()};
  return {Part::Kind::Tuple, 0, {}, std::move(elements), container.toTupleRef().type()};
}

void Assembly::push(const Signature* signature, std::span<at::Tensor> tensors, int replaced,
                    std::vector<c10::IValue>& stack) const {
  c10::SmallVector<c10::IValue, 16> made;
  made.reserve(parts.size());
  for (const Part& part : parts) {
    switch (part.kind) {
      case Part::Kind::Constant: made.push_back(part.constant); break;
      case Part::Kind::Argument: made.push_back(signature->leaf(part.index)); break;
      case Part::Kind::Tensor: made.emplace_back(std::move(tensors[part.index])); break;
      case Part::Kind::List: {
        c10::impl::GenericList list(part.type);
        for (const int element : part.elements) list.push_back(made[element]);
        made.emplace_back(std::move(list));
        break;
      }
      case Part::Kind::Tuple: {
        auto elements = mapped(part.elements, [&](int element) { return made[element]; });
        made.emplace_back(c10::ivalue::Tuple::createNamed(std::move(elements), part.type));
        break;
      }
    }
  }
  stack.erase(stack.end() - replaced, stack.end());
  for (const int value : values) stack.push_back(made[value]);
}

const void* identityOf(const c10::IValue& value) {
  if (value.isTensor()) return value.toTensor().defined() ? value.unsafeToTensorImpl() : nullptr;
  return value.isPtrType() ? value.internalToPointer() : nullptr;
}

c10::ArrayRef<c10::IValue> elementsOf(const c10::IValue& container) {
  return container.isList() ? container.toListRef()
                            : container.toTupleRef().elements().asArrayRef();
}

}  // namespace braze::frontend
