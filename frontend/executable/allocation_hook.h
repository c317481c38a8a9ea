#pragma once

#include <c10/core/Allocator.h>

#include <functional>

namespace braze::frontend {

/// While one lives, it serves this thread's requests to PyTorch's GPU allocator, and those for
/// memory without an owner throw. What `allocate` itself requests goes to PyTorch.
class AllocationHook {
 public:
  using Allocate = std::function<c10::DataPtr(size_t bytes)>;

  explicit AllocationHook(Allocate allocate);
  AllocationHook(const AllocationHook&) = delete;
  AllocationHook& operator=(const AllocationHook&) = delete;
  ~AllocationHook();

 private:
  Allocate allocate_;
};

}  // namespace braze::frontend
