// Runs TorchScript's `with` statements as Python would. That includes `with torch.autocast`, which
// TorchScript itself handles in a pass that groups would hide their operators from.
#pragma once

#include <cstddef>

#include "frontend/graph/routine.h"

namespace braze::frontend {

/// The calls for prim::Enter and prim::Exit.
void enterContext(Stack& stack);
void exitContext(Stack& stack);

/// Leaves the contexts that this thread entered during its life and an exception left open.
class ContextScope {
 public:
  ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  size_t depth_;
};

}  // namespace braze::frontend
