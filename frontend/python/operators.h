#pragma once

#include <string>

#include "frontend/graph/routine.h"

namespace braze::frontend {

/// Makes `call` reachable from Python as torch.ops.braze.<name>. `schema` starts with that name.
void defineOperator(const std::string& schema, BoxedCall call);

}  // namespace braze::frontend
