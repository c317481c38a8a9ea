#include "csrc/ir/expr_bounds.h"

#include <algorithm>

#include "csrc/base/arithmetic.h"
#include "csrc/base/containers.h"

namespace braze {
namespace {

std::optional<Expr> boundOf(const Expr& e, bool upper);
std::optional<int64_t> leastValue(const Expr& uniform);

std::optional<Expr> boundOf(const AtomPtr& atom, bool upper) {
  if (atom->uniform) return Expr(atom);
  if (atom->kind == Atom::Kind::Data) return std::nullopt;
  if (atom->kind != Atom::Kind::FloorDiv) return upper ? atom->right - 1 : Expr(0);
  const std::optional<Expr> numerator = boundOf(atom->left, upper);
  if (!numerator) return std::nullopt;
  return floorDiv(*numerator, atom->right);
}

/// A bound in terms of sizes alone. A term has at most one factor that is not a size.
std::optional<Expr> boundOf(const Expr& e, bool upper) {
  if (e.isUniform()) return e;
  Expr sum = e.constantTerm();
  for (const Term& term : e.terms()) {
    Expr value = term.coefficient;
    int varying = 0;
    for (const AtomPtr& atom : term.factors) {
      const std::optional<Expr> bound = boundOf(atom, upper == (term.coefficient > 0));
      varying += atom->uniform ? 0 : 1;
      if (!bound || varying > 1) return std::nullopt;
      value = value * *bound;
    }
    sum = sum + value;
  }
  return sum;
}

/// Of an atom that depends on sizes alone, provided that it is never negative.
std::optional<int64_t> leastValue(const Atom& atom) {
  if (atom.kind == Atom::Kind::Symbol) return atom.left.value();
  if (atom.kind == Atom::Kind::Mod) return 0;
  const std::optional<int64_t> numerator = leastValue(atom.left);
  if (!numerator || *numerator < 0) return std::nullopt;
  return atom.right.isConstant() ? *numerator / atom.right.value() : 0;
}

/// Writes each atom as its least value plus an excess. If no excess then has a negative
/// coefficient, the constant is the least value: that proves `m * n - m >= 0`.
std::optional<int64_t> leastValue(const Expr& uniform) {
  Expr shifted = uniform.constantTerm();
  for (const Term& term : uniform.terms()) {
    Expr value = term.coefficient;
    for (const AtomPtr& atom : term.factors) {
      const std::optional<int64_t> least = leastValue(*atom);
      if (!least) return std::nullopt;
      value = value * (Expr(atom) + *least);
    }
    shifted = shifted + value;
  }
  const auto terms = shifted.terms();
  if (std::any_of(terms.begin(), terms.end(), [](auto& t) { return t.coefficient < 0; })) {
    return std::nullopt;
  }
  return shifted.constantTerm();
}

}  // namespace

bool provablyNonNegative(const Expr& e) {
  const std::optional<Expr> lowest = boundOf(e, /*upper=*/false);
  return lowest && leastValue(*lowest).value_or(-1) >= 0;
}

bool provablyWithin(const Expr& index, const Expr& extent) {
  return provablyNonNegative(extent - 1 - index) && provablyNonNegative(index);
}

Predicate predicateFor(const Expr& index, const Expr& extent) {
  const std::optional<Guard> guard = guardFor(index, extent);
  return guard ? Predicate{*guard} : Predicate{};
}

Predicate guardsOf(const Expr& e) {
  Predicate guards;
  forEachAtom(e, [&](const AtomPtr& atom) {
    if (atom->kind == Atom::Kind::Within) addUnique(guards, Guard{atom->left, atom->right});
  });
  return guards;
}

Expr unmarked(const Expr& e) {
  return substitute(e, [](const Atom& atom) -> std::optional<Expr> {
    if (atom.kind == Atom::Kind::Within) return unmarked(atom.left);
    if (atom.kind < Atom::Kind::FloorDiv) return std::nullopt;
    return makeAtom(atom.kind, atom.left, atom.right);
  });
}

Expr withoutMarksOver(LoopSet loops, const Expr& e) {
  return substitute(e, [&](const Atom& atom) -> std::optional<Expr> {
    if (atom.kind != Atom::Kind::Within || (atom.loops & loops) == 0) return std::nullopt;
    return withoutMarksOver(loops, atom.left);
  });
}

LoopSet loopsOf(const Predicate& predicate) {
  LoopSet loops = 0;
  for (const Guard& guard : predicate) loops |= guard.index.loops();
  return loops;
}

std::optional<int64_t> strideAlong(const Expr& e, int loop) {
  int64_t stride = 0;
  for (const Term& term : e.terms()) {
    for (const AtomPtr& atom : term.factors) {
      if ((atom->loops >> loop & 1) == 0) continue;
      if (atom->kind != Atom::Kind::Loop || term.factors.size() != 1) return std::nullopt;
      stride = term.coefficient;
    }
  }
  return stride;
}

}  // namespace braze
