// What can be proved about the range of an integer expression, and the guards for what cannot.
#pragma once

#include <optional>
#include <vector>

#include "csrc/ir/expr.h"

namespace braze {

[[nodiscard]] bool provablyNonNegative(const Expr& e);
/// Whether 0 <= `index` < `extent` for all sizes and iterations.
[[nodiscard]] bool provablyWithin(const Expr& index, const Expr& extent);

/// The condition 0 <= `index` < `extent`.
struct Guard {
  Expr index;
  Expr extent;

  bool operator==(const Guard&) const = default;
};

/// A conjunction. Empty is true.
using Predicate = std::vector<Guard>;

/// That condition in lowest terms (`8 * i + lane < 8 * n` is `i < n`), or nothing if it always
/// holds.
[[nodiscard]] std::optional<Guard> guardFor(const Expr& index, const Expr& extent);
/// The same as a Predicate.
[[nodiscard]] Predicate predicateFor(const Expr& index, const Expr& extent);

/// The conditions of all the `within` marks in `e`.
[[nodiscard]] Predicate guardsOf(const Expr& e);

/// `e` without the marks that are not under a division. Its guards must have been taken already.
[[nodiscard]] Expr unmarked(const Expr& e);
/// `e` without any mark that varies with `loops`, even under a division.
[[nodiscard]] Expr withoutMarksOver(LoopSet loops, const Expr& e);

[[nodiscard]] LoopSet loopsOf(const Predicate& predicate);

/// `k` if `e` is `k * loop` plus something that does not depend on `loop`, and `k` is a constant.
[[nodiscard]] std::optional<int64_t> strideAlong(const Expr& e, int loop);

}  // namespace braze
