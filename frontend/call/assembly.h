#pragma once

#include <ATen/core/ivalue.h>

#include <span>
#include <vector>

#include "frontend/call/signature.h"

namespace braze::frontend {

/// How some values are put together from constants, a call's arguments and a list of tensors.
struct Assembly {
  struct Part {
    enum class Kind : uint8_t { Constant, Argument, Tensor, List, Tuple };

    Kind kind;
    int index = 0;  ///< of the signature's leaf, or of the tensor
    c10::IValue constant;
    std::vector<int> elements;  ///< earlier parts
    c10::TypePtr type;          ///< of a list's elements, or of a tuple
  };

  std::vector<Part> parts;
  std::vector<int> values;  ///< parts

  /// The part for a list or tuple like `container`.
  [[nodiscard]] static Part containerLike(const c10::IValue& container, std::vector<int> elements);

  /// Replaces the `replaced` values at the top of `stack` with these. It moves from `tensors`,
  /// and needs the signature only for arguments.
  void push(const Signature* signature, std::span<at::Tensor> tensors, int replaced,
            std::vector<c10::IValue>& stack) const;
};

/// The address of a tensor, container or object; null for a number and the like.
[[nodiscard]] const void* identityOf(const c10::IValue& value);
/// Of a list or tuple.
[[nodiscard]] c10::ArrayRef<c10::IValue> elementsOf(const c10::IValue& container);

}  // namespace braze::frontend
