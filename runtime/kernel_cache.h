#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/kernel.h"

namespace braze {

using KernelCodes = std::vector<const KernelCode*>;

/// The loaded kernels of one device, by their source. Failures are kept too, and not tried again.
class KernelCache {
 public:
  using Builder = std::function<std::vector<BuiltKernel>(const KernelCodes&)>;

  /// Beyond `capacity`, it drops the least recently used of those that nothing needs any more.
  explicit KernelCache(size_t capacity) : capacity_(capacity) {}

  /// One result for each of `codes`. Those that are missing go to `build` together, once each.
  [[nodiscard]] std::vector<BuiltKernel> get(const KernelCodes& codes, const Builder& build);

 private:
  struct Entry {
    std::string source;
    BuiltKernel built;
  };

  const BuiltKernel* touch(std::string_view source);
  void trim();

  const size_t capacity_;
  std::mutex mutex_;
  std::list<Entry> entries_;  ///< the last used first
  std::unordered_map<std::string_view, std::list<Entry>::iterator> bySource_;
};

}  // namespace braze
