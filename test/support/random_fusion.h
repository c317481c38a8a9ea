#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "csrc/ir/fusion.h"

namespace braze::test {

/// The same draws under every standard library.
class Dice {
 public:
  explicit Dice(uint32_t seed) : engine_(seed) {}

  int below(int64_t bound) { return static_cast<int>(engine_() % bound); }
  bool oneIn(int odds) { return below(odds) == 0; }
  template <class T>
  T among(const std::vector<T>& choices) {
    return choices[below(std::ssize(choices))];
  }
  std::vector<int> permutation(int size);

 private:
  std::mt19937 engine_;
};

/// A small concrete Fusion of up to `steps` operations of all kinds, on inputs of any layout.
[[nodiscard]] Fusion randomFusion(Dice& dice, int steps, bool overwrites);

}  // namespace braze::test
