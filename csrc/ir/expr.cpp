#include "csrc/ir/expr.h"

#include <algorithm>
#include <utility>

#include "csrc/base/arithmetic.h"
#include "csrc/base/check.h"
#include "csrc/base/containers.h"

namespace braze {

struct Expr::Sum {
  std::vector<Term> terms;
  LoopSet loops = 0;
  bool uniform = true;
  size_t hash = 0;
};

namespace {

bool atomBefore(const AtomPtr& a, const AtomPtr& b) { return a->hash < b->hash; }

bool termBefore(const Term& a, const Term& b) {
  return std::lexicographical_compare(a.factors.begin(), a.factors.end(), b.factors.begin(),
                                      b.factors.end(), atomBefore);
}

bool sameFactors(const Term& a, const Term& b) {
  return std::equal(a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(),
                    [](const AtomPtr& x, const AtomPtr& y) { return *x == *y; });
}

Expr atomOf(Atom::Kind kind, int id, const Expr& left, const Expr& right, LoopSet loops,
            bool uniform) {
  const size_t hash = mixHash(
      mixHash(mixHash(mixHash(static_cast<size_t>(kind), id), left.hash()), right.hash()), loops);
  return Expr(std::make_shared<const Atom>(Atom{kind, id, left, right, loops, uniform, hash}));
}

bool isCompound(const Atom& atom) { return atom.kind >= Atom::Kind::FloorDiv; }

Expr rebuild(const Atom& atom, const Expr& left, const Expr& right) {
  switch (atom.kind) {
    case Atom::Kind::FloorDiv: return floorDiv(left, right);
    case Atom::Kind::Mod: return mod(left, right);
    default: return within(left, right);
  }
}

std::string toString(const Atom& atom) {
  const auto operand = [](const Expr& e) {
    return e.isConstant() || e.asAtom() != nullptr ? toString(e) : "(" + toString(e) + ")";
  };
  switch (atom.kind) {
    case Atom::Kind::Symbol: return fmt::format("n{}", atom.id);
    case Atom::Kind::Loop: return fmt::format("i{}", atom.id);
    case Atom::Kind::Data: return fmt::format("v{}", atom.id);
    case Atom::Kind::FloorDiv:
      return fmt::format("({} / {})", operand(atom.left), operand(atom.right));
    case Atom::Kind::Mod: return fmt::format("({} % {})", operand(atom.left), operand(atom.right));
    case Atom::Kind::Within:
      return fmt::format("within({}, {})", toString(atom.left), toString(atom.right));
  }
  return {};
}

}  // namespace

Expr::Expr(const AtomPtr& atom) : Expr(0, {Term{1, {atom}}}) {}

Expr::Expr(int64_t constant, std::vector<Term> terms) : constant_(constant) {
  std::sort(terms.begin(), terms.end(), termBefore);
  Sum sum;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant_ += term.coefficient;
    } else if (!sum.terms.empty() && sameFactors(sum.terms.back(), term)) {
      sum.terms.back().coefficient += term.coefficient;
    } else {
      sum.terms.push_back(std::move(term));
    }
  }
  std::erase_if(sum.terms, [](const Term& term) { return term.coefficient == 0; });
  if (sum.terms.empty()) return;
  for (const Term& term : sum.terms) {
    sum.hash = mixHash(sum.hash, term.coefficient);
    for (const AtomPtr& atom : term.factors) {
      sum.hash = mixHash(sum.hash, atom->hash);
      sum.loops |= atom->loops;
      sum.uniform &= atom->uniform;
    }
  }
  sum_ = std::make_shared<const Sum>(std::move(sum));
}

Expr Expr::symbol(int id, int64_t least) {
  return atomOf(Atom::Kind::Symbol, id, least, 0, 0, true);
}

Expr Expr::loop(int id, const Expr& extent) {
  check<ScheduleError>(id < kMaxLoops, "a kernel has at most {} different loops", kMaxLoops);
  return atomOf(Atom::Kind::Loop, id, 0, extent, LoopSet{1} << id, false);
}

Expr Expr::data(int id, LoopSet loops) { return atomOf(Atom::Kind::Data, id, 0, 0, loops, false); }

Expr makeAtom(Atom::Kind kind, const Expr& left, const Expr& right) {
  const bool uniform = kind != Atom::Kind::Within && left.isUniform() && right.isUniform();
  return atomOf(kind, 0, left, right, left.loops() | right.loops(), uniform);
}

int64_t Expr::value() const {
  if (sum_) fail<InternalError>("{} is not a constant", toString(*this));
  return constant_;
}

std::span<const Term> Expr::terms() const {
  return sum_ ? std::span<const Term>(sum_->terms) : std::span<const Term>();
}

const Atom* Expr::asAtom() const {
  if (constant_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms()[0];
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0].get() : nullptr;
}

LoopSet Expr::loops() const { return sum_ ? sum_->loops : 0; }
bool Expr::isUniform() const { return !sum_ || sum_->uniform; }
size_t Expr::hash() const { return mixHash(sum_ ? sum_->hash : 0, constant_); }

bool operator==(const Expr& a, const Expr& b) {
  if (a.constant_ != b.constant_) return false;
  if (a.sum_ == b.sum_) return true;
  if (!a.sum_ || !b.sum_ || a.sum_->hash != b.sum_->hash) return false;
  return std::equal(a.terms().begin(), a.terms().end(), b.terms().begin(), b.terms().end(),
                    [](const Term& x, const Term& y) {
                      return x.coefficient == y.coefficient && sameFactors(x, y);
                    });
}

bool operator==(const Atom& a, const Atom& b) {
  return &a == &b || (a.hash == b.hash && a.kind == b.kind && a.id == b.id && a.left == b.left &&
                      a.right == b.right);
}

Expr operator+(const Expr& a, const Expr& b) {
  if (a.isConstant() || b.isConstant()) {
    Expr sum = a.isConstant() ? b : a;
    sum.constant_ = a.constant_ + b.constant_;
    return sum;
  }
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  append(terms, b.terms());
  return {a.constantTerm() + b.constantTerm(), std::move(terms)};
}

Expr operator*(const Expr& a, const Expr& b) {
  if (a.isConstant() && b.isConstant()) return a.value() * b.value();
  if (a == 1) return b;
  if (b == 1) return a;
  std::vector<Term> terms;
  for (const Term& x : a.terms()) {
    if (b.constantTerm() != 0) terms.push_back({x.coefficient * b.constantTerm(), x.factors});
    for (const Term& y : b.terms()) {
      Term& term = terms.emplace_back(Term{x.coefficient * y.coefficient, {}});
      std::merge(x.factors.begin(), x.factors.end(), y.factors.begin(), y.factors.end(),
                 std::back_inserter(term.factors), atomBefore);
    }
  }
  if (a.constantTerm() != 0) {
    for (const Term& y : b.terms()) terms.push_back({y.coefficient * a.constantTerm(), y.factors});
  }
  return {a.constantTerm() * b.constantTerm(), std::move(terms)};
}

Expr operator-(const Expr& a) { return a * -1; }
Expr operator-(const Expr& a, const Expr& b) { return a + -b; }

Expr substitute(const Expr& e, const AtomRewrite& replace) {
  Expr result = e.constantTerm();
  for (const Term& term : e.terms()) {
    Expr value = term.coefficient;
    for (const AtomPtr& atom : term.factors) {
      std::optional<Expr> replaced = replace(*atom);
      if (!replaced && isCompound(*atom)) {
        const Expr left = substitute(atom->left, replace);
        const Expr right = substitute(atom->right, replace);
        if (left != atom->left || right != atom->right) replaced = rebuild(*atom, left, right);
      }
      value = value * replaced.value_or(Expr(atom));
    }
    result = result + value;
  }
  return result;
}

Expr substituteLoop(const Expr& e, int loop, const Expr& value) {
  if ((e.loops() >> loop & 1) == 0) return e;
  return substitute(e, [&](const Atom& atom) -> std::optional<Expr> {
    if (atom.kind == Atom::Kind::Loop && atom.id == loop) return value;
    return std::nullopt;
  });
}

void forEachAtom(const Expr& e, const std::function<void(const AtomPtr&)>& visit) {
  for (const Term& term : e.terms()) {
    for (const AtomPtr& atom : term.factors) {
      if (isCompound(*atom)) {
        forEachAtom(atom->left, visit);
        forEachAtom(atom->right, visit);
      }
      visit(atom);
    }
  }
}

bool readsData(const Expr& e) {
  bool reads = false;
  forEachAtom(e, [&](const AtomPtr& atom) { reads |= atom->kind == Atom::Kind::Data; });
  return reads;
}

int64_t evaluate(const Expr& e, const std::function<int64_t(const Atom&)>& leaf) {
  const auto valueOf = [&](const Atom& atom) {
    if (!isCompound(atom)) return leaf(atom);
    const int64_t left = evaluate(atom.left, leaf);
    if (atom.kind == Atom::Kind::Within) return left;
    const int64_t right = evaluate(atom.right, leaf);
    check(right > 0, "a size is divided by {}", right);
    const int64_t quotient = floorDiv(left, right);
    return atom.kind == Atom::Kind::FloorDiv ? quotient : left - quotient * right;
  };
  int64_t sum = e.constantTerm();
  for (const Term& term : e.terms()) {
    int64_t value = term.coefficient;
    for (const AtomPtr& atom : term.factors) value *= valueOf(*atom);
    sum += value;
  }
  return sum;
}

int64_t knownDivisor(const Expr& e) {
  int64_t divisor = std::abs(e.constantTerm());
  for (const Term& term : e.terms()) divisor = std::gcd(divisor, term.coefficient);
  return divisor;
}

std::string toString(const Expr& e, const std::function<std::string(const AtomPtr&)>& nameOf) {
  // Large strides first and negative terms last, as people write an offset.
  std::vector<std::pair<Term, std::string>> parts;
  for (const Term& term : e.terms()) {
    std::vector<AtomPtr> factors = term.factors;
    std::stable_partition(factors.begin(), factors.end(), [](auto& f) { return !f->uniform; });
    std::string text;
    for (const AtomPtr& atom : factors) text += (text.empty() ? "" : " * ") + nameOf(atom);
    if (std::abs(term.coefficient) != 1) text += fmt::format(" * {}", std::abs(term.coefficient));
    parts.emplace_back(term, std::move(text));
  }
  const auto weight = [](const Term& t) {
    return std::tuple(t.coefficient > 0, t.factors.size(), std::abs(t.coefficient));
  };
  std::stable_sort(parts.begin(), parts.end(),
                   [&](auto& a, auto& b) { return weight(a.first) > weight(b.first); });
  if (e.constantTerm() != 0 || parts.empty()) {
    parts.emplace_back(Term{e.constantTerm(), {}}, std::to_string(std::abs(e.constantTerm())));
  }
  std::string result;
  for (const auto& [term, text] : parts) {
    const bool negative = term.coefficient < 0;
    result += result.empty() ? (negative ? "-" : "") : (negative ? " - " : " + ");
    result += text;
  }
  return result;
}

std::string toString(const Expr& e) {
  return toString(e, [](const AtomPtr& atom) { return toString(*atom); });
}

}  // namespace braze
