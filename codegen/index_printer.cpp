#include "codegen/index_printer.h"

#include <fmt/format.h>

#include <bit>
#include <utility>

#include "codegen/scalar_code.h"
#include "csrc/base/containers.h"

namespace braze {
namespace {

/// A place in a peeled row holds `w * (s / w) - s`, whose range shows only as a remainder.
Expr withRemainder(const Expr& index) {
  for (const Term& term : index.terms()) {
    const Atom& atom = *term.factors[0];
    if (term.factors.size() > 1 || atom.kind != Atom::Kind::FloorDiv ||
        atom.right != term.coefficient)
      continue;
    const Expr rest = unmarked(index - Expr(0, {term}) + atom.left);
    if ((rest.loops() & atom.loops) == 0)
      return rest - makeAtom(Atom::Kind::Mod, atom.left, atom.right);
  }
  return index;
}

/// Code for the iterations of an unrolled loop in which `guard` surely holds, or none. Those
/// between its first and last mostly do, and the compiler often fails to see it.
std::string safeIterations(const Guard& guard, const Loops& loops) {
  if (!guard.extent.isConstant()) return {};
  const Expr index = unmarked(withRemainder(guard.index));
  for (const int loop : loops.select(index.loops(), isRegisterTile)) {
    if (loops[loop].type != ParallelType::Unroll || !strideAlong(index, loop)) continue;
    const auto holds = [&](int64_t at) {
      return provablyWithin(substituteLoop(index, loop, at), guard.extent);
    };
    const int64_t end = loops[loop].extent.value();
    const int64_t first = holds(0) ? 0 : 1;
    const int64_t last = holds(end - 1) ? end - 1 : end - 2;
    if (first <= last && holds(first) && holds(last))
      return fmt::format("{0} >= {1} && {0} <= {2}", loops[loop].name, first, last);
  }
  return {};
}

}  // namespace

std::string IndexPrinter::print(const Expr& e) {
  return toString(e, [&](const AtomPtr& atom) { return print(atom); });
}

std::string IndexPrinter::operand(const Expr& e) {
  return e.isConstant() || e.asAtom() != nullptr ? print(e) : "(" + print(e) + ")";
}

std::string IndexPrinter::print(const AtomPtr& atom) {
  if (atom->uniform) return sizeParameter(Expr(atom));
  const Expr& left = atom->left;
  const Expr& right = atom->right;
  switch (atom->kind) {
    case Atom::Kind::Loop: return loops_[atom->id].name;
    case Atom::Kind::Data: return checkName(atom->id);
    case Atom::Kind::Within: return guarded(left);
    case Atom::Kind::FloorDiv: return named(Expr(atom), [&] { return quotient(left, right); });
    default: return named(Expr(atom), [&] { return print(left - floorDiv(left, right) * right); });
  }
}

std::string IndexPrinter::guarded(const Expr& index) {
  if (index.isUniform() || index.asAtom() != nullptr) return operand(index);
  return named(index, [&] { return print(index); });
}

std::string IndexPrinter::quotient(const Expr& numerator, const Expr& divisor) {
  if (!provablyNonNegative(numerator)) {
    return fmt::format("floorIndex<index_t>({}, {})", print(numerator), print(divisor));
  }
  if (divisor.isConstant() || sizes_.wideIndices) {
    return fmt::format("uindex_t({}) / {}", print(numerator), operand(divisor));
  }
  return fmt::format("{}.quotient({})", divisorParameter(divisor), print(numerator));
}

std::string IndexPrinter::print(const Predicate& predicate) {
  const auto text = [&](const Guard& guard) {
    const std::string index = guarded(guard.index);
    if (guard.extent == 1) return index + " == 0";
    if (provablyNonNegative(guard.index)) return fmt::format("{} < {}", index, print(guard.extent));
    return fmt::format("uindex_t({}) < uindex_t({})", index, print(guard.extent));
  };
  const auto test = [&](const Guard& guard) {
    const std::string safe = safeIterations(guard, loops_);
    return safe.empty() ? text(guard) : fmt::format("(({}) || {})", safe, text(guard));
  };
  return predicate.empty() ? "true" : fmt::format("{}", fmt::join(mapped(predicate, test), " && "));
}

void IndexPrinter::nameInvariants(const Expr& e, LoopSet loops) {
  bool metData = false;
  forEachAtom(e, [&](const AtomPtr& atom) {
    metData |= atom->kind == Atom::Kind::Data;
    if (!metData && !atom->uniform && (atom->loops & loops) == 0) print(atom);
  });
}

std::string IndexPrinter::named(const Expr& e, const std::function<std::string()>& definition) {
  for (const Name& name : blocks_.back()) {
    if (name.value == e) return name.text;
  }
  const std::string value = definition();
  std::string text = fmt::format("at{}", names_++);
  definitions_.push_back(fmt::format("const index_t {} = {};", text, value));
  blocks_.back().push_back({e, text});
  return text;
}

std::string IndexPrinter::sizeParameter(const Expr& size) {
  const bool isNew = !contains(sizeParameters_, size);
  std::string name = fmt::format("n{}", addUnique(sizeParameters_, size));
  if (isNew) {
    parameters_.push_back(
        {"index_t " + name,
         {KernelParameter::Kind::Fixed, 0, sizes_.wideIndices ? 8 : 4, sizes_.valueOf(size)}});
  }
  return name;
}

// For n < 2^31 and s = 31 + ceil(log2 d), n / d is n * ceil(2^s / d) >> s, and the factor fits 32
// bits.
std::string IndexPrinter::divisorParameter(const Expr& divisor) {
  const bool isNew = !contains(divisorParameters_, divisor);
  std::string name = fmt::format("by{}", addUnique(divisorParameters_, divisor));
  if (isNew) {
    const auto d = static_cast<uint64_t>(sizes_.valueOf(divisor));
    const uint64_t shift = 31 + std::bit_width(d - 1);
    const uint64_t factor = ((uint64_t{1} << shift) + d - 1) / d;
    parameters_.push_back(
        {"Divisor " + name,
         {KernelParameter::Kind::Fixed, 0, 8, static_cast<int64_t>(shift << 32 | factor)}});
  }
  return name;
}

std::vector<std::string> IndexPrinter::takeDefinitions() { return std::exchange(definitions_, {}); }

void IndexPrinter::enterBlock(LoopSet rebound) {
  blocks_.push_back(filtered(
      blocks_.back(), [&](const Name& name) { return (name.value.loops() & rebound) == 0; }));
}

void IndexPrinter::leaveBlock() { blocks_.pop_back(); }

}  // namespace braze
