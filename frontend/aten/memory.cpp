#include "frontend/aten/memory.h"

#include <utility>

#include "csrc/base/arithmetic.h"
#include "csrc/ops/views.h"
#include "frontend/aten/strides.h"

namespace braze::aten {
namespace {

/// A kernel stores all of an input that it writes, which wastes time if little of it changes.
constexpr int64_t kMaxUnchangedElements = 1 << 16;

}  // namespace

DataType Tensor::dtype() const { return state_->buffer->value.dtype(); }
const Geometry& Tensor::geometry() const { return state_->geometry; }
int64_t Tensor::elements() const { return product(sizes()); }
bool Tensor::isHostScalar() const { return state_->buffer->onHost; }

TensorView Tensor::value() const {
  TensorState& state = *state_;
  if (!state.base) return state.buffer->value;
  if (state.writesSeen != state.buffer->writes) {
    state.value = state.lens.read(state.base->value());
    state.writesSeen = state.buffer->writes;
  }
  return state.value;
}

Tensor allocate(TensorView value, Sizes strides) {
  const Geometry geometry{value.node().sizes(), std::move(strides)};
  return Tensor(std::make_shared<TensorState>(
      TensorState{std::make_shared<Buffer>(Buffer{value, geometry}), geometry}));
}

Tensor viewOf(const Tensor& base, Geometry geometry, Lens lens) {
  const TensorState& from = base.state();
  Tensor view(std::make_shared<TensorState>(
      TensorState{from.buffer, std::move(geometry), base, std::move(lens), from.detached}));
  std::ignore = view.value();  // so that a bad view is declined by the call that makes it
  return view;
}

void write(const Tensor& target, TensorView value) {
  Buffer& buffer = *target.state().buffer;
  require(!buffer.onHost, "it writes to a CPU tensor");
  require(!mayOverlapItself(target.geometry()) && !mayOverlapItself(buffer.geometry),
          "elements of the written tensor share memory");
  const int64_t unchanged = product(buffer.geometry.sizes) - target.elements();
  require(buffer.input < 0 || unchanged <= std::max(kMaxUnchangedElements, target.elements()),
          "it writes a small part of a large argument");

  value = expand(roundTo(value, target.dtype()), toShape(target.sizes()));
  for (const TensorState* view = &target.state(); view->base; view = &view->base->state()) {
    require(view->lens.write != nullptr, "it writes through a detached or expanded view");
    value = view->lens.write(view->base->value(), value);
  }
  buffer.value = value;
  ++buffer.writes;
}

}  // namespace braze::aten
