#pragma once

#include <cstdint>
#include <vector>

namespace braze {

/// A buffer that the steps `first` to `last` need.
struct Lifetime {
  int first;
  int last;
  int64_t bytes;
};

/// An offset for each buffer, such that no two that are alive together overlap; and after them the
/// total.
[[nodiscard]] std::vector<int64_t> layOutScratch(const std::vector<Lifetime>& buffers);

}  // namespace braze
