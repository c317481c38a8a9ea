#pragma once

#include <string>
#include <vector>

#include "codegen/generate.h"
#include "codegen/loops.h"

namespace braze {

/// Prints integer expressions as CUDA. Quotients and guarded indices get a name where they are
/// first used, and whatever the host can compute, the reciprocals of divisors too, becomes a
/// parameter.
class IndexPrinter {
 public:
  struct Parameter {
    std::string declaration;
    KernelParameter binding;
  };

  IndexPrinter(const Loops& loops, const SymbolicSizes& sizes) : loops_(loops), sizes_(sizes) {}

  [[nodiscard]] std::string print(const Expr& e);
  [[nodiscard]] std::string print(const Predicate& predicate);

  /// Names the parts of `e` that do not vary with `loops`, so that they are computed outside them.
  void nameInvariants(const Expr& e, LoopSet loops);

  /// The definitions that must precede what was printed since the last call.
  [[nodiscard]] std::vector<std::string> takeDefinitions();

  /// Names defined in a block end with it, and those that depend on a loop which it binds anew are
  /// hidden inside it.
  void enterBlock(LoopSet rebound);
  void leaveBlock();

  [[nodiscard]] const std::vector<Parameter>& parameters() const { return parameters_; }

 private:
  struct Name {
    Expr value;
    std::string text;
  };

  std::string print(const AtomPtr& atom);
  std::string operand(const Expr& e);
  std::string named(const Expr& e, const std::function<std::string()>& definition);
  std::string guarded(const Expr& index);
  std::string quotient(const Expr& numerator, const Expr& divisor);
  std::string sizeParameter(const Expr& size);
  std::string divisorParameter(const Expr& divisor);

  const Loops& loops_;
  const SymbolicSizes& sizes_;
  std::vector<std::vector<Name>> blocks_ = {{}};
  std::vector<std::string> definitions_;
  std::vector<Parameter> parameters_;
  std::vector<Expr> sizeParameters_;
  std::vector<Expr> divisorParameters_;
  int names_ = 0;
};

}  // namespace braze
