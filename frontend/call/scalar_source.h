#pragma once

#include "frontend/aten/translator.h"
#include "frontend/call/signature.h"

namespace braze::frontend {

/// Where the value of one of a Fusion's scalars comes from.
struct ScalarSource {
  int leaf = -1;  ///< a number or a 0-dim CPU tensor of the signature; or else it is `fixed`
  Number fixed;
  aten::ScalarUse use;

  [[nodiscard]] Number valueIn(const Signature& signature) const {
    if (leaf < 0) return fixed;
    const c10::IValue& value = signature.leaf(leaf);
    return value.isTensor() ? toNumber(value.toTensor().item()) : toNumber(value);
  }
};

}  // namespace braze::frontend
