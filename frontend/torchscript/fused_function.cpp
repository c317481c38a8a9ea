#include "frontend/torchscript/fused_function.h"

#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/passes/constant_propagation.h>
#include <torch/csrc/jit/runtime/jit_exception.h>

#include "frontend/executable/form_replayers.h"
#include "frontend/group/form_groups.h"
#include "frontend/torchscript/contexts.h"
#include "frontend/torchscript/lower.h"
#include "frontend/torchscript/normalize.h"

namespace braze::frontend {
namespace {

namespace jit = torch::jit;

/// Throws what Python sees as the class that the script raised, if LibTorch has such an exception.
void raiseAsInPython(const jit::JITException& raised) {
  const std::string type = raised.getPythonClassName().value_or("");
  TORCH_CHECK(type != "builtins.RuntimeError", raised.what());
  TORCH_CHECK_VALUE(type != "builtins.ValueError", raised.what());
  TORCH_CHECK_INDEX(type != "builtins.IndexError", raised.what());
  TORCH_CHECK_TYPE(type != "builtins.TypeError", raised.what());
  TORCH_CHECK_NOT_IMPLEMENTED(type != "builtins.NotImplementedError", raised.what());
}

class FusedFunction final : public jit::GraphFunction {
 public:
  explicit FusedFunction(const jit::GraphFunction& source)
      : GraphFunction(source.name(), source.graph(), /*function_creator=*/nullptr),
        inlined_(source.graph()->copy()) {
    setSchema(source.getSchema());
    inlineCalls(*inlined_);
    jit::ConstantPropagationImmutableTypes(inlined_);
    normalize(inlined_);
    routine_ = formReplayers(formGroups(lowerBlock(*inlined_->block()).routine));
  }

  void run(Stack& stack) override {
    const ContextScope scope;
    try {
      frontend::run(routine_, stack);
    } catch (const jit::JITException& raised) {
      raiseAsInPython(raised);
      throw;
    }
  }

 private:
  std::shared_ptr<jit::Graph> inlined_;
  Routine routine_;
};

}  // namespace

std::unique_ptr<jit::Function> fuseFunction(jit::Function& source) {
  source.ensure_defined();
  return std::make_unique<FusedFunction>(jit::toGraphFunction(source));
}

}  // namespace braze::frontend
