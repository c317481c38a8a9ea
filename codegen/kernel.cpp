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

}  // namespace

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
