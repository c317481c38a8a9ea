#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace braze {

struct Atom;
struct Term;
using AtomPtr = std::shared_ptr<const Atom>;

/// A set of loop variables, one bit for each.
using LoopSet = uint64_t;
inline constexpr int kMaxLoops = 64;

/// An integer expression: an extent, a stride or an index.
///
/// It is always a polynomial over atoms in one normal form, so expressions simplify as they are
/// built, equal ones compare and hash equal, and divisibility can be read off the coefficients.
class Expr {
 public:
  Expr(int64_t constant = 0) : constant_(constant) {}
  explicit Expr(const AtomPtr& atom);
  Expr(int64_t constant, std::vector<Term> terms);

  /// A size that is known only at launch, and is at least `least`.
  static Expr symbol(int id, int64_t least = 1);
  /// Loop variable number `id`, which runs from 0 to `extent` - 1.
  static Expr loop(int id, const Expr& extent);
  /// A number that is read from a tensor, and differs between iterations of `loops`.
  static Expr data(int id, LoopSet loops);

  [[nodiscard]] bool isConstant() const { return !sum_; }
  /// The value of a constant. Throws for anything else.
  [[nodiscard]] int64_t value() const;
  [[nodiscard]] int64_t constantTerm() const { return constant_; }
  [[nodiscard]] std::span<const Term> terms() const;
  /// The atom, if the expression is just that.
  [[nodiscard]] const Atom* asAtom() const;

  /// The loops that the value depends on.
  [[nodiscard]] LoopSet loops() const;
  /// Whether it depends on sizes alone, so that the host can compute it.
  [[nodiscard]] bool isUniform() const;
  [[nodiscard]] size_t hash() const;

  friend bool operator==(const Expr& a, const Expr& b);
  friend Expr operator+(const Expr& a, const Expr& b);

 private:
  struct Sum;
  int64_t constant_;
  std::shared_ptr<const Sum> sum_;
};

struct Atom {
  enum class Kind : uint8_t {
    Symbol,    ///< `left` is its least value
    Loop,      ///< `right` is its extent
    Data,      ///< of unknown range
    FloorDiv,  ///< of `left` by a positive `right`
    Mod,       ///< likewise
    Within,    ///< `left`, which counts only while it is in [0, `right`)
  };

  Kind kind;
  int id;
  Expr left;
  Expr right;
  LoopSet loops;
  bool uniform;
  size_t hash;

  friend bool operator==(const Atom& a, const Atom& b);
};

struct Term {
  int64_t coefficient;
  std::vector<AtomPtr> factors;
};

Expr operator+(const Expr& a, const Expr& b);
[[nodiscard]] Expr operator-(const Expr& a, const Expr& b);
[[nodiscard]] Expr operator*(const Expr& a, const Expr& b);
[[nodiscard]] Expr operator-(const Expr& a);

/// An atom as given, with no simplification.
[[nodiscard]] Expr makeAtom(Atom::Kind kind, const Expr& left, const Expr& right);

/// Division that rounds down, and its remainder. The divisor is positive.
[[nodiscard]] Expr floorDiv(const Expr& a, const Expr& divisor);
[[nodiscard]] Expr mod(const Expr& a, const Expr& divisor);
[[nodiscard]] Expr ceilDiv(const Expr& a, const Expr& divisor);

/// `index`, marked as meaningful only in [0, `extent`). Later simplification may rely on that
/// range, because every access whose address holds the mark is guarded by it (see `guardsOf`).
[[nodiscard]] Expr within(const Expr& index, const Expr& extent);

/// Undoes divisions where it can: `a / n * n + a % n` becomes `a`.
[[nodiscard]] Expr recombine(Expr e);

/// Rebuilds `e` with each atom for which `replace` gives a value replaced by it, outermost first.
using AtomRewrite = std::function<std::optional<Expr>(const Atom&)>;
[[nodiscard]] Expr substitute(const Expr& e, const AtomRewrite& replace);
[[nodiscard]] Expr substituteLoop(const Expr& e, int loop, const Expr& value);

/// Visits every atom in `e`, innermost first.
void forEachAtom(const Expr& e, const std::function<void(const AtomPtr&)>& visit);

/// Whether a part of `e` is read from a tensor.
[[nodiscard]] bool readsData(const Expr& e);

/// The value of `e`, given those of its symbols, loops and data.
[[nodiscard]] int64_t evaluate(const Expr& e, const std::function<int64_t(const Atom&)>& leaf);

/// The largest number that is known to divide `e`; 0 for the constant 0.
[[nodiscard]] int64_t knownDivisor(const Expr& e);

[[nodiscard]] std::string toString(const Expr& e);
[[nodiscard]] std::string toString(const Expr& e,
                                   const std::function<std::string(const AtomPtr&)>& nameOf);

struct ExprHash {
  size_t operator()(const Expr& e) const { return e.hash(); }
};

}  // namespace braze
