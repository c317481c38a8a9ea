#include "codegen/kernel.h"

#include "codegen/loops.h"
#include "csrc/base/containers.h"

namespace braze {
namespace {

Block single(Statement statement) {
  Block block;
  block.push_back(std::move(statement));
  return block;
}

void forEachIndex(const Code& code, const std::function<void(const Expr&)>& visit) {
  if (const auto* index = std::get_if<Expr>(&code.content)) visit(*index);
  for (const Code& argument : code.arguments) forEachIndex(argument, visit);
}

}  // namespace

void forEachIndex(const Statement& statement,
                  const std::function<void(const Expr&, LoopSet)>& visit, LoopSet around) {
  const auto inCode = [&](const Code& code) {
    forEachIndex(code, [&](const Expr& index) { visit(index, around); });
  };
  const auto inBlock = [&](const Block& block, LoopSet loops) {
    for (const Statement& inner : block) forEachIndex(inner, visit, around | loops);
  };
  std::visit(Overloaded{[&](const Declare& declare) { inCode(declare.value.value_or(Expr())); },
                        [&](const Assign& assign) { inCode(assign.value); },
                        [&](const Call& call) { inCode(call.call); },
                        [&](const For& loop) { inBlock(loop.body, loopBit(loop.loop)); },
                        [&](const If& branch) {
                          inBlock(branch.then, 0);
                          inBlock(branch.otherwise, 0);
                        },
                        [](Barrier /*barrier*/) {}},
             statement.what);
}

Block inLoops(const std::vector<int>& loops, Block body) {
  return inLoops(loops, {}, std::move(body));
}

Block inLoops(const std::vector<int>& loops, const Predicate& predicate, Block body) {
  Predicate outer = predicate;
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
    const auto varies = [&](const Guard& guard) {
      return (guard.index.loops() & loopBit(*loop)) != 0;
    };
    if (anyOf(outer, varies)) body = single({If{filtered(outer, varies), std::move(body)}});
    std::erase_if(outer, varies);
    body = single({For{*loop, std::move(body)}});
  }
  return outer.empty() ? std::move(body) : single({If{std::move(outer), std::move(body)}});
}

}  // namespace braze
