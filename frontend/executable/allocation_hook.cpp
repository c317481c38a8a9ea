// Operators allocate their results and workspaces themselves, and PyTorch has no way to tell them
// where. Putting another allocator in its place would have to forward some thirty functions, which
// differ between versions. So the allocator stays, with a copy of its table of virtual functions in
// which three entries are ours. The layout of that table is fixed by the Itanium C++ ABI.
#include "frontend/executable/allocation_hook.h"

#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <utility>

namespace braze::frontend {
namespace {

using c10::cuda::CUDACachingAllocator::CUDAAllocator;

thread_local const AllocationHook::Allocate* hook = nullptr;

/// The type's information stands in front of the first function.
constexpr size_t kHeaderEntries = 2;
constexpr size_t kMostFunctions = 96;
void* const* originalFunctions = nullptr;
std::array<void*, kHeaderEntries + kMostFunctions> table;

/// A pointer to a virtual member holds one more than its offset in the table.
template <class Member>
size_t positionInTable(Member member) {
  return (std::bit_cast<std::array<size_t, 2>>(member)[0] - 1) / sizeof(void*);
}

template <class Result, class Class, class... Arguments>
Result callOriginal(Result (Class::*member)(Arguments...), CUDAAllocator* self,
                    Arguments... arguments) {
  return std::bit_cast<Result (*)(CUDAAllocator*, Arguments...)>(
      originalFunctions[positionInTable(member)])(self, arguments...);
}

c10::DataPtr allocateOwned(CUDAAllocator* self, size_t bytes) {
  if (hook == nullptr) return callOriginal(&CUDAAllocator::allocate, self, bytes);
  const AllocationHook::Allocate* active = std::exchange(hook, nullptr);
  const auto restore = c10::make_scope_exit([&] { hook = active; });
  return (*active)(bytes);
}

template <auto kMember, class... Arguments>
void* allocateRaw(CUDAAllocator* self, Arguments... arguments) {
  TORCH_CHECK(hook == nullptr, "it takes memory without an owner");
  return callOriginal(kMember, self, arguments...);
}

void installTable() {
  auto& pointer = *reinterpret_cast<void***>(c10::cuda::CUDACachingAllocator::get());
  originalFunctions = pointer;
  std::copy_n(originalFunctions - kHeaderEntries, table.size(), table.begin());
  const auto replace = [](auto member, auto* function) {
    table.at(kHeaderEntries + positionInTable(member)) = reinterpret_cast<void*>(function);
  };
  replace(&CUDAAllocator::allocate, &allocateOwned);
  replace(&CUDAAllocator::raw_alloc, &allocateRaw<&CUDAAllocator::raw_alloc, size_t>);
  replace(&CUDAAllocator::raw_alloc_with_stream,
          &allocateRaw<&CUDAAllocator::raw_alloc_with_stream, size_t, cudaStream_t>);
  std::atomic_ref(pointer).store(&table[kHeaderEntries]);
}

}  // namespace

AllocationHook::AllocationHook(Allocate allocate) : allocate_(std::move(allocate)) {
  static std::once_flag once;
  std::call_once(once, installTable);
  hook = &allocate_;
}

AllocationHook::~AllocationHook() { hook = nullptr; }

}  // namespace braze::frontend
