#pragma once

#include <torch/csrc/autograd/function.h>

#include <memory>
#include <type_traits>

namespace braze::frontend {

/// Newer versions of PyTorch count a node's references in the node.
template <class Node, class... Arguments>
auto makeNode(const Arguments&... arguments) {
  if constexpr (std::is_base_of_v<c10::intrusive_ptr_target, Node>) {
    return c10::make_intrusive<Node>(arguments...);
  } else {
    return std::shared_ptr<Node>(new Node(arguments...), [](auto* node) { deleteNode(node); });
  }
}

}  // namespace braze::frontend
