#include "frontend/torchscript/fused_function.h"

#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/passes/constant_propagation.h>

#include "frontend/group/form_groups.h"
#include "frontend/torchscript/contexts.h"
#include "frontend/torchscript/lower.h"
#include "frontend/torchscript/normalize.h"

namespace braze {
namespace {

namespace jit = torch::jit;

class FusedFunction final : public jit::GraphFunction {
 public:
  explicit FusedFunction(const jit::GraphFunction& source)
      : GraphFunction(source.name(), source.graph(), /*function_creator=*/nullptr),
        inlined_(source.graph()->copy()) {
    setSchema(source.getSchema());
    inlineCalls(*inlined_);
    jit::ConstantPropagationImmutableTypes(inlined_);
    normalize(inlined_);
    routine_ = formGroups(lowerBlock(*inlined_->block()).routine);
  }

  void run(Stack& stack) override {
    const ContextScope scope;
    braze::run(routine_, stack);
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

}  // namespace braze
