#include "frontend/call/float8_overflow.h"

#include <c10/util/Float8_e4m3fn.h>

#include <utility>

#include "csrc/ir/match.h"
#include "csrc/ir/number.h"
#include "csrc/ops/elementwise.h"
#include "csrc/passes/rebuild.h"

namespace braze::frontend {

Fusion withEagersFloat8Overflow(Fusion fusion) {
  if (c10::Float8_e4m3fn(HUGE_VALF).isnan()) return fusion;
  return rebuild(fusion, [](Fusion& result, Node node, TensorId /*original*/) {
    if (converts(node) && node.dtype == DataType::Float8E4M3) {
      const double limit = highestFinite(node.dtype);
      const TensorView wide = cast({result, node.operands[0]}, DataType::Float32);
      node.operands = {clamp(wide, -limit, limit).id()};
    }
    return result.add(std::move(node));
  });
}

}  // namespace braze::frontend
