// The rules that simplify division, remainder and range marks. docs/indexing.md has the proofs.
#include <algorithm>
#include <utility>

#include "csrc/base/arithmetic.h"
#include "csrc/base/check.h"
#include "csrc/base/containers.h"
#include "csrc/ir/expr.h"
#include "csrc/ir/expr_bounds.h"

namespace braze {
namespace {

Expr toExpr(const Term& term) { return {0, {term}}; }

std::optional<Term> asTerm(const Expr& e) {
  if (e.isConstant()) return Term{e.value(), {}};
  if (e.constantTerm() == 0 && e.terms().size() == 1) return e.terms()[0];
  return std::nullopt;
}

bool removeFactor(Term& term, const Atom& atom) {
  const auto found = std::find_if(term.factors.begin(), term.factors.end(),
                                  [&](const AtomPtr& factor) { return *factor == atom; });
  if (found == term.factors.end()) return false;
  term.factors.erase(found);
  return true;
}

std::optional<Term> divideExactly(Term term, const Term& divisor) {
  if (term.coefficient % divisor.coefficient != 0) return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const AtomPtr& atom : divisor.factors) {
    if (!removeFactor(term, *atom)) return std::nullopt;
  }
  return term;
}

Term commonFactor(Term a, const Term& b) {
  Term common{std::gcd(a.coefficient, b.coefficient), {}};
  for (const AtomPtr& atom : b.factors) {
    if (removeFactor(a, *atom)) common.factors.push_back(atom);
  }
  return common;
}

/// e == divisor * high + low, where `high` has the terms that the divisor divides.
struct Digits {
  Expr high;
  Expr low;
  bool exact;  ///< 0 <= low < divisor
};

Digits splitDigits(const Expr& e, const Term& divisor) {
  std::vector<Term> high;
  std::vector<Term> low;
  for (const Term& term : e.terms()) {
    const std::optional<Term> quotient = divideExactly(term, divisor);
    (quotient ? high : low).push_back(quotient.value_or(term));
  }
  const int64_t carried =
      divisor.factors.empty() ? floorDiv(e.constantTerm(), divisor.coefficient) : 0;
  Digits digits{Expr(carried, high), Expr(e.constantTerm() - carried * divisor.coefficient, low)};
  const Expr base = toExpr(divisor);
  digits.exact = provablyWithin(digits.low, base);
  // A reversed axis has its low digit in [-divisor, 0).
  if (!digits.exact && provablyWithin(digits.low + base, base)) {
    return {digits.high - 1, digits.low + base, true};
  }
  return digits;
}

/// e == factor * high + low with 0 <= low < factor, and extent == factor * rest.
struct Factored {
  Expr factor;
  Expr high;
  Expr low;
  Expr rest;
};

std::optional<Factored> factorOut(const Expr& e, const Expr& extent) {
  const std::optional<Term> whole = asTerm(extent);
  if (!whole || whole->coefficient <= 0) return std::nullopt;
  std::vector<Term> factors;
  for (const Term& term : e.terms()) factors.push_back(commonFactor(term, *whole));
  std::stable_sort(factors.begin(), factors.end(), [](const Term& a, const Term& b) {
    return std::pair(a.factors.size(), a.coefficient) > std::pair(b.factors.size(), b.coefficient);
  });
  for (const Term& factor : factors) {
    if (factor.coefficient == 1 && factor.factors.empty()) break;
    if (const Digits digits = splitDigits(e, factor); digits.exact) {
      return Factored{toExpr(factor), digits.high, digits.low,
                      toExpr(divideExactly(*whole, factor).value_or(Term{}))};
    }
  }
  return std::nullopt;
}

struct Division {
  Expr quotient;
  Expr remainder;
};

Division divide(const Expr& a, const Expr& divisor) {
  check(!divisor.isConstant() || divisor.value() > 0, "a size is divided by zero or less");
  if (divisor == 1) return {a, 0};
  const auto opaque = [&] {
    return Division{makeAtom(Atom::Kind::FloorDiv, a, divisor),
                    makeAtom(Atom::Kind::Mod, a, divisor)};
  };
  const std::optional<Term> term = asTerm(divisor);
  if (!term) return provablyWithin(a, divisor) ? Division{0, a} : opaque();

  const Digits digits = splitDigits(a, *term);
  if (digits.exact) return {digits.high, digits.low};
  if (digits.high != 0 && provablyNonNegative(digits.low)) {
    const Division rest = divide(digits.low, divisor);
    return {digits.high + rest.quotient, rest.remainder};
  }
  if (const std::optional<Factored> f = factorOut(a, divisor)) {
    const Division rest = divide(f->high, f->rest);
    return {rest.quotient, f->factor * rest.remainder + f->low};
  }
  const Atom* inner = a.asAtom();
  if (inner != nullptr && inner->kind == Atom::Kind::FloorDiv) {
    return {floorDiv(inner->left, inner->right * divisor), opaque().remainder};
  }
  if (inner != nullptr && inner->kind == Atom::Kind::Mod) {
    const std::optional<Term> period = asTerm(inner->right);
    if (const auto times = period ? divideExactly(*period, *term) : std::nullopt) {
      const Division rest = divide(inner->left, divisor);
      return {mod(rest.quotient, toExpr(*times)), rest.remainder};
    }
  }
  return opaque();
}

bool hasTermsOf(const Expr& e, const Expr& part) {
  return !part.isConstant() && (e - part).terms().size() + part.terms().size() == e.terms().size();
}

/// Joins `scale * (a % n)` with the digit above it, if `e` has that too.
std::optional<Expr> joinDigit(const Expr& e, const Expr& scale, const AtomPtr& digit) {
  const Expr& a = digit->left;
  const Expr& n = digit->right;
  const Expr above = floorDiv(a, n);
  const Expr rest = e - scale * Expr(digit);
  if (hasTermsOf(e, scale * n * above)) return rest - scale * n * above + scale * a;
  for (const Term& term : e.terms()) {
    for (const AtomPtr& atom : term.factors) {
      if (atom->kind != Atom::Kind::Mod || atom->left != above) continue;
      if (toExpr(term) != scale * n * Expr(atom)) continue;
      return rest - toExpr(term) + scale * mod(a, n * atom->right);
    }
  }
  return std::nullopt;
}

std::optional<Expr> recombineOnce(const Expr& e) {
  for (const Term& term : e.terms()) {
    for (const AtomPtr& atom : term.factors) {
      if (atom->kind != Atom::Kind::Mod || atom->uniform) continue;
      Term scale = term;
      removeFactor(scale, *atom);
      if (std::optional<Expr> joined = joinDigit(e, toExpr(scale), atom)) return joined;
    }
  }
  return std::nullopt;
}

}  // namespace

Expr floorDiv(const Expr& a, const Expr& divisor) { return divide(a, divisor).quotient; }
Expr mod(const Expr& a, const Expr& divisor) { return divide(a, divisor).remainder; }

Expr ceilDiv(const Expr& a, const Expr& divisor) { return floorDiv(a + divisor - 1, divisor); }

Expr within(const Expr& index, const Expr& extent) {
  if (provablyWithin(index, extent)) return index;
  if (const std::optional<Factored> f = factorOut(index, extent)) {
    return f->factor * within(f->high, f->rest) + f->low;
  }
  return makeAtom(Atom::Kind::Within, index, extent);
}

std::optional<Guard> guardFor(const Expr& index, const Expr& extent) {
  if (provablyWithin(index, extent)) return std::nullopt;
  if (const std::optional<Factored> f = factorOut(index, extent)) return guardFor(f->high, f->rest);
  return Guard{index, extent};
}

Expr recombine(Expr e) {
  // Joining can bring back a remainder that was taken apart, so the rounds are bounded.
  for (size_t rounds = e.terms().size(); rounds > 0; --rounds) {
    std::optional<Expr> joined = recombineOnce(e);
    if (!joined) break;
    e = std::move(*joined);
  }
  return e;
}

}  // namespace braze
