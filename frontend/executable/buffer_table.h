#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "frontend/executable/executable.h"

namespace braze::frontend {

/// Knows which buffer each tensor of a running call lies in. It keeps no memory alive.
class BufferTable {
 public:
  /// Gives `executable` the signature's tensors on its device as arguments.
  BufferTable(Executable& executable, const Signature& signature);

  /// None if it is in no buffer.
  [[nodiscard]] std::optional<TensorRef> find(const at::Tensor& tensor) const;
  /// Makes a buffer of the memory that `step` has allocated for `tensor`.
  TensorRef add(const at::Tensor& tensor, int step);

  /// Whether nothing holds the argument's memory any more.
  [[nodiscard]] bool isFreed(const Argument& argument) const;

 private:
  struct Place {
    int buffer;
    int64_t start;  ///< in bytes, within the storage
  };
  struct Known {
    c10::weak_intrusive_ptr<c10::StorageImpl> storage;  ///< so that no other gets its address
    std::vector<Place> places;
  };

  int addBuffer(const at::Tensor& tensor, int64_t start, Buffer buffer);

  Executable& executable_;
  std::unordered_map<const c10::StorageImpl*, Known> storages_;
  std::vector<const Known*> owners_;  ///< of each buffer
};

}  // namespace braze::frontend
