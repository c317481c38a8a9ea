#include "frontend/torchscript/contexts.h"

#include <ATen/core/class_type.h>
#include <ATen/core/function.h>

#include <functional>
#include <utility>
#include <vector>

#include "frontend/call/autocast_state.h"

namespace braze::frontend {
namespace {

using Exit = std::function<void()>;

thread_local std::vector<Exit> openContexts;

Exit enterAutocast(const c10::ivalue::Object& context) {
  namespace autocast = at::autocast;
  const c10::DeviceType device = c10::Device(context.getAttr("device").toStringRef()).type();
  Exit exit = [device, enabled = autocast::is_autocast_enabled(device),
               dtype = autocast::get_autocast_dtype(device)] {
    if (autocast::decrement_nesting() == 0) autocast::clear_cache();
    autocast::set_autocast_enabled(device, enabled);
    autocast::set_autocast_dtype(device, dtype);
  };
  autocast::set_autocast_dtype(device, context.getAttr("fast_dtype").toScalarType());
  autocast::set_autocast_enabled(device, context.getAttr("_enabled").toBool());
  autocast::increment_nesting();
  return exit;
}

void exitInnermost() {
  const Exit exit = std::move(openContexts.back());
  openContexts.pop_back();
  exit();
}

}  // namespace

void enterContext(Stack& stack) {
  const c10::IValue context = stack.back();
  const c10::ClassTypePtr type = context.toObjectRef().type();
  const c10::QualifiedName& name = type->name().value();
  if (name.name() == "autocast" && name.prefix().find(".amp.autocast_mode") != std::string::npos) {
    openContexts.push_back(enterAutocast(context.toObjectRef()));
    return;
  }
  stack.back() = type->getMethod("__enter__")({context});
  openContexts.emplace_back([context, type] {
    type->getMethod("__exit__")({context, {}, {}, {}});
  });
}

void exitContext(Stack& stack) {
  stack.back() = c10::IValue();
  exitInnermost();
}

ContextScope::ContextScope() : depth_(openContexts.size()) {}

ContextScope::~ContextScope() {
  while (openContexts.size() > depth_) {
    try {
      exitInnermost();
    } catch (const std::exception& error) {
      TORCH_WARN("__exit__ failed while an exception was handled: ", error.what());
    }
  }
}

}  // namespace braze::frontend
