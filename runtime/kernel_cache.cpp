#include "runtime/kernel_cache.h"

#include "csrc/base/containers.h"

namespace braze {

std::vector<BuiltKernel> KernelCache::get(const KernelCodes& codes, const Builder& build) {
  std::unordered_map<std::string_view, BuiltKernel> results;
  KernelCodes missing;
  {
    const std::lock_guard lock(mutex_);
    for (const KernelCode* code : codes) {
      const BuiltKernel* known = touch(code->source);
      const bool isNew = results.emplace(code->source, known ? *known : BuiltKernel{}).second;
      if (isNew && known == nullptr) missing.push_back(code);
    }
  }
  if (!missing.empty()) {
    const std::vector<BuiltKernel> built = build(missing);
    const std::lock_guard lock(mutex_);
    for (size_t i = 0; i < missing.size(); ++i) {
      const std::string& source = missing[i]->source;
      // Another thread may have been quicker. Only kernels of the cache are ever launched.
      if (touch(source) == nullptr) {
        entries_.push_front({source, built[i]});
        bySource_.emplace(entries_.front().source, entries_.begin());
      }
      results[source] = entries_.front().built;
    }
    trim();
  }
  return mapped(codes, [&](const KernelCode* code) { return results.at(code->source); });
}

const BuiltKernel* KernelCache::touch(std::string_view source) {
  const auto found = bySource_.find(source);
  if (found == bySource_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return &entries_.front().built;
}

void KernelCache::trim() {
  for (auto entry = entries_.end(); entries_.size() > capacity_ && entry != entries_.begin();) {
    const auto& kernel = (--entry)->built.kernel;
    if (kernel && (kernel.use_count() > 1 || kernel->isPinned())) continue;
    bySource_.erase(entry->source);
    entry = entries_.erase(entry);
  }
}

}  // namespace braze
