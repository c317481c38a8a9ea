#pragma once

#include <cstdint>

#include "csrc/base/arithmetic.h"
#include "csrc/ir/node.h"

namespace braze {

/// The aligned vectors that cover a short stretch of memory. All counts are in elements.
struct Window {
  int64_t first;
  int64_t width;
  int64_t vectors;

  /// As few as can be, and then as narrow. `widest` is a power of two.
  static Window covering(int64_t low, int64_t high, int64_t widest) {
    const auto ofWidth = [&](int64_t width) {
      const int64_t first = floorDiv(low, width) * width;
      return Window{first, width, (high - first) / width + 1};
    };
    Window window = ofWidth(widest);
    while (window.width > 1 && ofWidth(window.width / 2).vectors == window.vectors)
      window = ofWidth(window.width / 2);
    return window;
  }

  /// What it loads in vain takes registers too, so it must save many loads.
  static bool pays(int64_t loads, int64_t plainLoads) { return 2 * loads <= plainLoads; }
  /// Whether `lanes` neighbours at any address are better cut from the vectors around them.
  static bool paysUnaligned(int64_t lanes, int elementBytes) {
    return pays(ceilDiv(lanes * elementBytes, kMaxAlignment) + 1, lanes);
  }
};

}  // namespace braze
