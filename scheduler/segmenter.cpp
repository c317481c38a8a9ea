#include "scheduler/segmenter.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "csrc/base/containers.h"

namespace braze {
namespace {

/// How many other kernels each is tried with, so that time stays near-linear.
constexpr int kMaxPartners = 6;

struct Group {
  std::vector<int> roots;  ///< empty once it has been merged into another
  std::set<int> producers;
  std::set<int> consumers;
  int level = 0;  ///< above that of every producer
};

class Segmenter {
 public:
  Segmenter(const RootedFusion& rooted, const Extractor& extractor, const KernelCost& cost,
            double eagerness)
      : rooted_(rooted),
        extractor_(extractor),
        cost_(cost),
        eagerness_(eagerness),
        groupOf_(positions(rooted.roots)) {
    for (int root = 0; root < count(rooted.roots); ++root) {
      groups_.push_back({{root}});
      for (const TensorId source : rooted.roots[root].sources) order(rooted.rootOf[source], root);
    }
    for (const Output& output : rooted.fusion.outputs()) {
      if (output.overwrites == kNoTensor) continue;
      for (const int reader : extractor.readersOf(output.overwrites))
        order(reader, rooted.rootOf[output.value]);
    }
  }

  std::vector<std::vector<int>> run() && {
    for (int root = 0; eagerness_ > 0 && root < count(groups_); ++root) mergeWithProducers(root);
    for (int root = 0; eagerness_ > 0 && root < count(groups_); ++root) mergeWithSiblings(root);
    for (int root = 1; eagerness_ > 0 && root < count(groups_); ++root) tryMerge(root - 1, root);
    return inLaunchOrder();
  }

 private:
  void order(int earlier, int later) {
    if (earlier < 0 || earlier == later) return;
    groups_[earlier].consumers.insert(later);
    groups_[later].producers.insert(earlier);
    raise(later, groups_[earlier].level + 1);
  }

  void raise(int first, int level) {
    std::vector<std::pair<int, int>> pending = {{first, level}};
    while (!pending.empty()) {
      const auto [group, least] = pending.back();
      pending.pop_back();
      if (groups_[group].level >= least) continue;
      groups_[group].level = least;
      for (const int consumer : groups_[group].consumers) pending.emplace_back(consumer, least + 1);
    }
  }

  [[nodiscard]] std::vector<TensorId> largestSources(int root) const {
    std::vector<TensorId> sources = rooted_.roots[root].sources;
    const auto rank = [&](TensorId id) { return std::pair(rooted_.fusion[id].elements(), id); };
    std::sort(sources.begin(), sources.end(),
              [&](TensorId a, TensorId b) { return rank(a) > rank(b); });
    return sources;
  }

  /// One merge can make another legal, by swallowing the kernel that lay between two.
  void mergeWithProducers(int root) {
    std::vector<int> producers =
        mapped(largestSources(root), [&](TensorId id) { return rooted_.rootOf[id]; });
    std::erase(producers, -1);
    producers.resize(std::min(count(producers), 2 * kMaxPartners));
    for (bool merged = true; merged;) {
      merged = anyOf(producers, [&](int producer) { return tryMerge(producer, root); });
    }
  }

  void mergeWithSiblings(int root) {
    int tries = 0;
    for (const TensorId source : largestSources(root)) {
      const std::vector<int>& readers = extractor_.readersOf(source);
      auto reader = std::lower_bound(readers.begin(), readers.end(), root);
      while (reader != readers.begin() && tries++ < kMaxPartners) tryMerge(*--reader, root);
      if (rooted_.rootOf[source] >= 0) tryMerge(rooted_.rootOf[source], root);
    }
  }

  /// Whether a third kernel must run after `first` and before `last`.
  [[nodiscard]] bool areParted(int first, int last) const {
    std::set<int> seen;
    std::vector<int> pending = {last};
    while (!pending.empty()) {
      const int group = pending.back();
      pending.pop_back();
      if (group != last && groups_[group].producers.contains(first)) return true;
      for (const int producer : groups_[group].producers) {
        if (groups_[producer].level > groups_[first].level && seen.insert(producer).second)
          pending.push_back(producer);
      }
    }
    return false;
  }

  bool tryMerge(int a, int b) {
    if (rooted_.roots[a].isJoin || rooted_.roots[b].isJoin) return false;
    int first = groupOf_[a];
    int last = groupOf_[b];
    if (groups_[first].level > groups_[last].level) std::swap(first, last);
    if (first == last || areParted(first, last)) return false;

    std::vector<int> roots;
    std::merge(groups_[first].roots.begin(), groups_[first].roots.end(),
               groups_[last].roots.begin(), groups_[last].roots.end(), std::back_inserter(roots));
    const double together = cost_(roots);
    if (!std::isfinite(together) ||
        together > eagerness_ * (cost_(groups_[first].roots) + cost_(groups_[last].roots)))
      return false;

    const Group gone = std::exchange(groups_[first], {});
    for (const int root : gone.roots) groupOf_[root] = last;
    groups_[last].roots = std::move(roots);
    for (const int producer : gone.producers) {
      groups_[producer].consumers.erase(first);
      order(producer, last);
    }
    for (const int consumer : gone.consumers) {
      groups_[consumer].producers.erase(first);
      order(last, consumer);
    }
    return true;
  }

  /// As close to the order of the Fusion as can be, which keeps few values alive at once.
  std::vector<std::vector<int>> inLaunchOrder() {
    std::set<std::pair<int, int>> ready;
    const auto release = [&](int group) {
      if (!groups_[group].roots.empty() && groups_[group].producers.empty())
        ready.emplace(groups_[group].roots.back(), group);
    };
    for (int group = 0; group < count(groups_); ++group) release(group);
    std::vector<std::vector<int>> kernels;
    while (!ready.empty()) {
      const int group = ready.extract(ready.begin()).value().second;
      if (!rooted_.roots[group].isJoin) kernels.push_back(groups_[group].roots);
      for (const int consumer : groups_[group].consumers) {
        groups_[consumer].producers.erase(group);
        release(consumer);
      }
    }
    return kernels;
  }

  const RootedFusion& rooted_;
  const Extractor& extractor_;
  const KernelCost& cost_;
  double eagerness_;
  std::vector<int> groupOf_;
  std::vector<Group> groups_;
};

}  // namespace

std::vector<std::vector<int>> segment(const RootedFusion& rooted, const Extractor& extractor,
                                      const KernelCost& cost, double eagerness) {
  return Segmenter(rooted, extractor, cost, eagerness).run();
}

}  // namespace braze
