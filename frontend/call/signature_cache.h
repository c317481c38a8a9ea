#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <numeric>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "csrc/base/containers.h"

namespace braze::frontend {

/// Keeps what was compiled for the most recently used signatures. Any thread may use it, and a call
/// with the same key as the one before takes no mutex.
template <class Value, size_t kCapacity = 1024>
class SignatureCache {
 public:
  using Key = std::span<const int64_t>;

  struct Entry {
    std::vector<int64_t> key;
    Value value;
  };
  using EntryPtr = std::shared_ptr<const Entry>;

  /// Null if there is none.
  [[nodiscard]] EntryPtr find(Key key) {
    EntryPtr last = last_.load(std::memory_order_acquire);
    if (last && Equal()(last->key, key)) return last;
    const std::lock_guard lock(mutex_);
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    recent_.splice(recent_.begin(), recent_, found->second);
    last_.store(recent_.front(), std::memory_order_release);
    return recent_.front();
  }

  /// Replaces any entry with the same key.
  EntryPtr insert(Key key, Value value) {
    EntryPtr entry = std::make_shared<Entry>(Entry{{key.begin(), key.end()}, std::move(value)});
    const std::lock_guard lock(mutex_);
    erase(key);
    if (recent_.size() == kCapacity) erase(recent_.back()->key);
    recent_.push_front(entry);
    index_.emplace(entry->key, recent_.begin());
    last_.store(entry, std::memory_order_release);
    return entry;
  }

  /// Calls `make` on a miss. Threads that miss together each call it.
  template <class Make>
  EntryPtr findOrInsert(Key key, Make make) {
    EntryPtr entry = find(key);
    return entry ? entry : insert(key, make());
  }

 private:
  struct Hash {
    size_t operator()(Key key) const {
      return std::accumulate(key.begin(), key.end(), size_t{0}, mixHash);
    }
  };
  struct Equal {
    bool operator()(Key a, Key b) const {
      return std::equal(a.begin(), a.end(), b.begin(), b.end());
    }
  };

  void erase(Key key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return;
    const auto position = found->second;
    index_.erase(found);
    recent_.erase(position);
  }

  std::atomic<EntryPtr> last_;
  std::mutex mutex_;
  std::list<EntryPtr> recent_;
  std::unordered_map<Key, typename std::list<EntryPtr>::iterator, Hash, Equal> index_;
};

}  // namespace braze::frontend
