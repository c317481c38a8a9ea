#include "csrc/passes/gradient_cut.h"

#include <algorithm>
#include <limits>

#include "csrc/base/containers.h"

namespace braze {
namespace {

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

/// Maximum flow by Dinic's method.
class Network {
 public:
  explicit Network(int vertices) : leaving_(vertices) {}

  void connect(int from, int to, int64_t capacity) {
    leaving_[from].push_back(count(edges_));
    edges_.push_back({to, capacity});
    leaving_[to].push_back(count(edges_));
    edges_.push_back({from, 0});
  }

  void saturate(int source, int sink) {
    for (measure(source); reaches(sink); measure(source)) block(source, sink);
  }

  /// Whether more could flow from the source to `vertex`.
  [[nodiscard]] bool reaches(int vertex) const { return distance_[vertex] >= 0; }

 private:
  /// Edge `i ^ 1` is the reverse of edge `i`.
  struct Edge {
    int to;
    int64_t room;
  };

  void measure(int source) {
    distance_.assign(leaving_.size(), -1);
    distance_[source] = 0;
    std::vector<int> queue = {source};
    for (size_t next = 0; next < queue.size(); ++next) {
      for (const int i : leaving_[queue[next]]) {
        if (edges_[i].room == 0 || reaches(edges_[i].to)) continue;
        distance_[edges_[i].to] = distance_[queue[next]] + 1;
        queue.push_back(edges_[i].to);
      }
    }
  }

  /// Fills all the shortest paths.
  void block(int source, int sink) {
    std::vector<size_t> tried(leaving_.size());
    std::vector<int> path;
    while (tried[source] < leaving_[source].size()) {
      const int at = path.empty() ? source : edges_[path.back()].to;
      if (at == sink) {
        fill(path);
        path.clear();
      } else if (tried[at] == leaving_[at].size()) {
        ++tried[edges_[path.back() ^ 1].to];
        path.pop_back();
      } else if (const int i = leaving_[at][tried[at]];
                 edges_[i].room > 0 && distance_[edges_[i].to] == distance_[at] + 1) {
        path.push_back(i);
      } else {
        ++tried[at];
      }
    }
  }

  void fill(const std::vector<int>& path) {
    int64_t flow = kUnlimited;
    for (const int i : path) flow = std::min(flow, edges_[i].room);
    for (const int i : path) {
      edges_[i].room -= flow;
      edges_[i ^ 1].room += flow;
    }
  }

  std::vector<Edge> edges_;
  std::vector<std::vector<int>> leaving_;
  std::vector<int> distance_;
};

}  // namespace

std::vector<TensorId> cheapestCut(const Fusion& fusion, const std::vector<bool>& needed,
                                  const std::vector<int64_t>& costs) {
  const auto wanted = [](TensorId id) { return 2 * id; };
  const auto recomputed = [](TensorId id) { return 2 * id + 1; };
  const int source = 2 * fusion.size();
  const int sink = source + 1;
  Network network(sink + 1);
  for (TensorId id = 0; id < fusion.size(); ++id) {
    const Node& node = fusion[id];
    if (needed[id]) network.connect(source, wanted(id), kUnlimited);
    network.connect(wanted(id), recomputed(id), costs[id]);
    if (node.is<op::Input>() || node.is<op::Reduce>() || node.is<op::Component>() ||
        node.is<op::Scan>()) {
      network.connect(recomputed(id), sink, kUnlimited);
      continue;
    }
    for (const TensorId from : node.operands)
      network.connect(recomputed(id), wanted(from), kUnlimited);
  }
  network.saturate(source, sink);
  return filtered(positions(costs), [&](TensorId id) {
    return network.reaches(wanted(id)) && !network.reaches(recomputed(id));
  });
}

}  // namespace braze
