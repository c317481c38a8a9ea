#pragma once

#include <ATen/core/ivalue.h>

#include <optional>
#include <unordered_map>

#include "frontend/aten/value.h"

namespace braze::frontend {

/// Tensors with sizes, strides, a dtype and a device but no memory. PyTorch's own operators on
/// lists and sizes run on them while a group is traced.
class StandIns {
 public:
  /// What a stand-in, or a copy of a container, stands for.
  struct Meaning {
    c10::IValue standIn;
    int leaf = -1;  ///< of the signature, if it is an argument or part of one
    const c10::IValue* argument = nullptr;
    std::optional<aten::Tensor> translated;
  };

  /// A copy of the next argument with stand-ins for its tensors. Numbers leaves as Signature does.
  [[nodiscard]] c10::IValue addArgument(const c10::IValue& argument);
  [[nodiscard]] int nextLeaf() const { return leaves_; }

  /// The same stand-in for the same tensor.
  [[nodiscard]] c10::IValue of(const aten::Tensor& tensor, c10::Device device);
  void bind(Meaning& meaning, const aten::Tensor& tensor);

  /// Null for a value that was made in another way.
  [[nodiscard]] Meaning* find(const c10::IValue& value);

 private:
  Meaning& add(Meaning meaning);

  int leaves_ = 0;
  std::unordered_map<const void*, Meaning> meanings_;
  std::unordered_map<const aten::TensorState*, Meaning*> byTensor_;
};

}  // namespace braze::frontend
